//! Limits on what is looked up for one message.

use rockpool_testkit::matrix::ANN;
use serde_json::json;

use super::{FAMILY, Matrix};
use crate::contract::Platform;

#[test]
fn matrix_names_10_people_of_a_message() {
    let mut matrix = Matrix::start();
    matrix.join_family();
    let users = Vec::from_iter((1..=11).map(|n| format!("@u{n}:test")));
    for (n, user) in (1..).zip(&users) {
        let member = json!({"membership": "join", "displayname": format!("Name{n}")});
        matrix.server.set_member(FAMILY, user, user, member);
    }
    let body = format!("@Rocky {}", users.join(" "));
    matrix.post(ANN, json!({"msgtype": "m.text", "body": body, "m.mentions": {"user_ids": users}}));
    matrix.settle();
    assert!(matrix.prompt().contains("@Name9 @Name10 @u11:test"), "{}", matrix.prompt());
}
