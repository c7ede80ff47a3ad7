//! Which addresses belong to the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

/// IANA's special-purpose blocks, and Azure's host service, which sits in public space.
const NOT_PUBLIC: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

pub(super) fn is_public(address: IpAddr) -> bool {
    let inner =
        |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address {
        IpAddr::V4(address) => {
            let within =
                |&(block, bits)| (address.to_bits() ^ u32::from_be_bytes(block)) >> (32u32 - bits) == 0;
            !NOT_PUBLIC.iter().any(within)
        }
        IpAddr::V6(address) => match address.segments() {
            // IPv4-mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => inner(high, low),
            // Teredo with the other protocol assignments, and the blocks for documentation.
            [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// A server's own public address leads behind its firewall, and so does the rest of its IPv6 network: the
/// devices at home. Connecting a UDP socket sends nothing; it only makes the kernel choose the nearest source.
pub(super) fn is_at_home(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    let any: IpAddr = if ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((any, 0))
        .and_then(|socket| socket.connect((ip, address.port())).and_then(|()| socket.local_addr()));
    source.is_ok_and(|source| share_a_home(source.ip(), ip))
}

fn share_a_home(ours: IpAddr, other: IpAddr) -> bool {
    match (ours, other) {
        (IpAddr::V6(ours), IpAddr::V6(other)) => ours.segments()[..4] == other.segments()[..4],
        _ => ours == other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::HostPort;

    fn public(host: &str) -> bool {
        is_public(HostPort::try_from(format!("{host}:80")).unwrap().address().unwrap().ip())
    }

    #[test]
    fn no_spelling_of_a_private_address_is_public() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1. %31%32%37.0.0.1 0 \
            １２７.0.0.1 10.1.2.3 172.31.255.255 192.168.1.5 169.254.169.254 100.64.0.1 100.127.255.255 \
            198.19.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::127.0.0.1] [::ffff:127.0.0.1] [::ffff:a00:1] \
            [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:c0a8:105::1] [2001::1] [2001:db8::1] [fe80::1] \
            [fd00:ec2::254] [fec0::1] [ff02::1]";
        for host in hosts.split_whitespace() {
            assert!(!public(host), "{host}");
        }
    }

    #[test]
    fn the_neighbours_of_private_blocks_are_public() {
        let hosts = "11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255 \
            [2606:4700::1] [2001:4860::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] [2002:b00:1::1]";
        for host in hosts.split_whitespace() {
            assert!(public(host), "{host}");
        }
    }

    #[test]
    fn this_machine_knows_its_own_address() {
        let ours = UdpSocket::bind("127.0.0.1:0").unwrap();
        assert!(is_at_home(ours.local_addr().unwrap()));
    }

    #[test]
    fn a_home_is_one_ipv4_address_or_one_ipv6_network() {
        let share = |ours: &str, other: &str| share_a_home(ours.parse().unwrap(), other.parse().unwrap());
        assert!(share("2001:db8:1:2::5", "2001:db8:1:2:aaaa::9"));
        assert!(!share("2001:db8:1:2::5", "2001:db8:1:3::5") && !share("192.0.2.1", "192.0.2.2"));
    }
}
