use super::*;

impl Rig {
    async fn chat(&mut self, text: &str) -> Value {
        self.start(&[(self.turn.settled + 1, text)]);
        let request = self.model(&says("ok")).await;
        self.reply().await;
        request
    }

    async fn summarizer(&mut self) -> Asked {
        let asked = self.asked().await;
        assert!(asked.cheap && asked.body["tools"].is_null());
        asked
    }
}

#[tokio::test]
async fn summaries_are_carried_forward_and_a_failed_one_loses_nothing() {
    let mut rig = Rig::new().await;
    assert!(!rig.chat("the gate code is 4711").await.to_string().contains("archive_search"));
    rig.turn.compact = true;
    rig.start(&[(2, "Mai likes tea")]);
    let asked = rig.summarizer().await.answer(&says("<think>hm</think>GIST"));
    assert_eq!((count(&asked, "4711"), count(&asked, "Mai")), (1, 0));
    let request = rig.model(&says("ok")).await;
    assert_eq!((count(&request, "4711"), count(&request, "<summary>GIST<")), (0, 1));
    assert!(request["tools"].to_string().contains("archive_search"));
    rig.reply().await;

    rig.crash().await;
    rig.start(&[(3, "third")]);
    assert_eq!(count(&rig.summarizer().await.refuse(500, "down"), "GIST"), 1);
    let request = rig.model(&says("ok")).await;
    assert_eq!((count(&request, "GIST"), count(&request, "Mai"), count(&request, "third")), (1, 0, 1));
    rig.reply().await;
    rig.turn.compact = false;
    rig.start(&[(4, "fourth")]);
    let asked = rig.summarizer().await.answer(&says("MORE"));
    assert_eq!((count(&asked, "GIST"), count(&asked, "Mai"), count(&asked, "4711")), (1, 1, 0));
    assert_eq!(count(&rig.model(&says("ok")).await, "<summary>MORE<"), 1);
    rig.reply().await;
    for (query, found) in [("GATE code", "4711"), ("mai", "likes tea"), ("mai gate", "Nothing")] {
        assert!(rig.tool("archive_search", json!({"query": query})).await.unwrap().contains(found));
    }
}

#[tokio::test]
async fn an_overflow_shrinks_the_request_a_bounded_number_of_times() {
    let mut rig = Rig::new().await;
    rig.chat(&"old ".repeat(5000)).await;
    rig.start(&[(2, &"new ".repeat(5000))]);
    let first = rig.asked().await.refuse(400, "prompt is too long: 9 tokens > 8 maximum").to_string().len();
    assert!(rig.summarizer().await.answer(&says("GIST")).to_string().len() < first / 2);
    let mut last = first;
    for _ in 0..3 {
        let size = rig.asked().await.refuse(413, "").to_string().len();
        assert!(size < last);
        last = size;
    }
    assert!(matches!(rig.outcome().await, Output::Failed { error } if error.contains("context_window")));
    assert!(fs::read_to_string(rig.path("state/c1.archive.jsonl")).unwrap().contains(&"new ".repeat(5000)));
}

#[tokio::test]
async fn a_tiny_model_is_not_asked_for_a_summary() {
    let mut rig = Rig::new().await;
    (rig.turn.model.brief, rig.turn.compact) = (true, true);
    rig.chat("first").await;
    assert_eq!(count(&rig.chat("second").await, "first"), 0);
}

#[tokio::test]
async fn neither_a_spent_budget_nor_a_broken_stream_costs_the_summary() {
    let mut rig = Rig::new().await;
    rig.chat("the gate code is 4711").await;
    rig.turn.compact = true;
    rig.start(&[(2, "next")]);
    rig.summarizer().await.refuse(402, "the daily budget is spent");
    assert!(matches!(rig.outcome().await, Output::Failed { error } if error.contains("daily budget")));

    rig.start(&[(2, "next")]);
    rig.summarizer().await.answer(&says("GI")[..2]);
    assert_eq!(count(&rig.summarizer().await.answer(&says("GIST")), "4711"), 1);
    assert_eq!(count(&rig.model(&says("ok")).await, "<summary>GIST</summary>"), 1);
}

#[tokio::test]
async fn a_summary_is_cut_past_8000_bytes() {
    let mut rig = Rig::new().await;
    rig.chat("first").await;
    rig.turn.compact = true;
    for past in [0, 1] {
        rig.start(&[(rig.turn.settled + 1, "next")]);
        rig.summarizer().await.answer(&says(&"z".repeat(8000 + past)));
        let kept = format!("<summary>{}{}</summary>", "z".repeat(8000), "…".repeat(past));
        assert_eq!(count(&rig.model(&says("ok")).await, &kept), 1);
        rig.reply().await;
    }
}
