"""An SMTP server that wants TLS and a login, and writes each mail to a file in `sent`."""

import asyncio
import ssl
import sys
import time
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

host, plain_port, tls_port, username, password = sys.argv[1:]


class Keeper:
    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        draft = Path("draft")
        draft.write_bytes(envelope.original_content or b"")
        draft.rename(f"sent/{time.time_ns()}")
        return "250 taken"


def check(server: SMTP, session: Session, envelope: Envelope, mechanism: str, login: object) -> AuthResult:
    return AuthResult(success=login == LoginPassword(username.encode(), password.encode()), handled=False)


async def main() -> None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("cert.pem", "key.pem")

    def session(starttls: bool) -> SMTP:
        return SMTP(
            Keeper(),
            hostname="mx.pool.test",
            tls_context=context if starttls else None,
            require_starttls=starttls,
            authenticator=check,
            auth_required=True,
            auth_require_tls=starttls,
        )

    loop = asyncio.get_running_loop()
    await loop.create_server(lambda: session(True), host, int(plain_port))
    server = await loop.create_server(lambda: session(False), host, int(tls_port), ssl=context)
    await server.serve_forever()


asyncio.run(main())
