"""An owner's visit to the dashboard. ../dashboard.rs runs it, and carries out the cues that it prints."""

import io
import json
import os
import re
import sqlite3
import struct
import wave
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import FilePayload, Locator, Page, expect, sync_playwright

HOME = Path(os.environ["ROCKPOOL_HOME"])
PAGES = [
    "Chat",
    "Approvals",
    "Groups",
    "Messages",
    "Tasks",
    "Procedures",
    "Devices",
    "Memory",
    "Checkpoints",
    "Receipts",
    "Cost",
    "Config",
]
HTML = "<img src=x onerror=alert(1)><b>bold</b>"
PATIENCE_MS = 60_000
complaints: list[str] = []


def cue(name: str, content: object = None) -> str:
    return str(json.loads(input(json.dumps({name: content}) + "\n")))


def run(*words: str) -> str:
    return cue("run", words).strip()


@contextmanager
def refused() -> Iterator[None]:
    """Chromium logs each request that fails. In here, that is meant to happen."""
    yield
    complaints[:] = [it for it in complaints if not re.match("Failed to load resource|WebSocket conn", it)]


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def visit(page: Page, name: str) -> Locator:
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    return loaded(page, name)


def loaded(page: Page, name: str) -> Locator:
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(page.get_by_role("main")).not_to_have_attribute("aria-busy", "true")
    return page.get_by_role("main")


def say(page: Page, text: str) -> None:
    box = page.get_by_label("Message", exact=True)
    box.fill(text)
    box.press("Enter")
    expect(box).to_have_value("")


def tab_to(page: Page, target: Locator) -> None:
    expect(target).to_be_visible()
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            return
    raise AssertionError(f"Tab does not reach {target}")


def pairs(page: Page) -> None:
    link = run("dashboard")
    page.goto(link.split("#")[0])
    expect(page.get_by_role("heading", name="Pair this browser")).to_be_visible()
    page.goto(link)
    expect(page.get_by_text("Connected")).to_be_visible()
    assert "pair" not in page.url
    expect(loaded(page, "Chat")).to_contain_text("Nothing has been said")


def chats_and_approves(page: Page) -> None:
    main, log = page.get_by_role("main"), page.get_by_role("log")
    cue("call", ["shell", {"command": "touch approved # <b>bold</b>"}])
    cue(
        "begin",
        f"**Streamed** so far. {HTML} [a](javascript:void) {'and on ' * 40}\n- one\n  - `two`\n\nEnd.",
    )
    say(page, HTML)
    expect(main.locator(".approval")).to_contain_text("touch approved # <b>bold</b>")
    assert not (HOME / "groups/main/approved").exists()
    button(main, "Approve").click()
    expect(main.locator(".draft strong")).to_have_text("Streamed")
    expect(main.locator(".call")).to_contain_text("touch approved")
    expect(main).not_to_contain_text("End.")
    assert (HOME / "groups/main/approved").exists()
    cue("release")
    expect(log).to_contain_text("End.")
    expect(main.locator(".draft")).to_be_empty()
    expect(log.locator(".call")).to_have_count(1)

    page.reload()
    expect(log.get_by_text(HTML)).to_have_count(2)
    expect(log.locator("li li code")).to_have_text("two")
    expect(log.locator("img, b, .prose a")).to_have_count(0)


def stops_and_resumes(page: Page) -> None:
    main = page.get_by_role("main")
    for nth, stop in enumerate(["Stop reply", "Stop all"], start=1):
        cue("begin", "Rambling " * 40)
        say(page, "Go on for ever")
        expect(main.locator(".draft")).to_contain_text("Rambling")
        button(page, stop).click()
        expect(main.locator(".said .badge")).to_have_count(nth)
        expect(main).not_to_contain_text("Rambling")
        cue("release")
    expect(page.get_by_text("Everything is stopped")).to_be_visible()
    assert json.loads(run("status", "--json"))["stopped"]
    say(page, "Are you back?")
    cue("say", "I am back.")
    button(page, "Resume").click()
    expect(page.get_by_role("log")).to_contain_text("I am back.")
    expect(page.get_by_text("Everything is stopped")).to_be_hidden()


def works_from_the_keyboard(page: Page) -> None:
    """The approval comes from Telegram while the page is open."""
    for name in [*PAGES, "Approvals"]:
        link = page.get_by_role("navigation").get_by_role("link", name=name)
        tab_to(page, link)
        expect(link).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")
        main = loaded(page, name)
        for role in ("button", "textbox", "combobox", "searchbox", "link"):
            expect(main.get_by_role(role, name=re.compile("^$"))).to_have_count(0)
    cue("call", ["shell", {"command": "touch denied"}])
    cue("say", "Then I won't.")
    cue("post", f"@Rocky {HTML}")
    tab_to(page, button(page, "Deny"))
    page.keyboard.press("Space")
    expect(main).to_contain_text("Nothing waits for you")
    tab_to(page, button(page, "Stop all"))
    main = visit(page, "Messages")
    main.get_by_label("Chat").select_option("telegram:-1002003")
    expect(main.locator("summary", has_text=HTML)).to_contain_text("answered")
    assert not (HOME / "groups/family/denied").exists()


def manages(page: Page) -> None:
    dialog = page.get_by_role("dialog")
    expect(visit(page, "Groups").locator("article", has_text="family")).to_contain_text("not isolated")

    main = visit(page, "Tasks")
    button(main, "New task").click()
    dialog.get_by_label("Prompt").fill(HTML)
    dialog.get_by_label("When").fill("soonish")
    with refused():
        button(dialog, "Schedule").click()
        expect(dialog.get_by_role("alert")).to_contain_text("soonish")
    dialog.get_by_label("When").fill("in 5h")
    button(dialog, "Schedule").click()
    button(main, "Pause").press("Enter")
    expect(button(main, "Resume")).to_be_focused()
    [task] = json.loads(run("task", "list", "--json"))
    assert (task["prompt"], task["state"]) == (HTML, "paused")

    main = visit(page, "Procedures")
    main.locator("summary").click()
    expect(main).to_contain_text('send the message "It is {{$.temp}}"')
    button(main, "Try on last week").click()
    expect(main).to_contain_text("no history to try this on")
    button(main, "Pause").click()
    expect(main).to_contain_text("It has been paused since")
    assert json.loads(run("sop", "list", "--json"))[0]["paused"]
    button(main, "Resume").click()
    expect(main.locator("summary")).to_contain_text("approved")
    button(main, "Run").click()
    dialog.get_by_label("Payload").fill('{"temp": 3}')
    button(dialog, "Run").click()
    expect(main.locator("summary").nth(1)).to_contain_text("done")
    button(main, "Delete").click()
    button(dialog, "Delete").click()
    expect(main).to_contain_text("No procedures")
    run("sop", "restore", "frost")

    main = visit(page, "Memory")
    button(main, "New memory").click()
    dialog.get_by_label("Key").fill("tea & <cake>?")
    dialog.get_by_label("Fact").fill("Mai drinks oolong")
    button(dialog, "Save").click()
    expect(dialog).to_be_hidden()
    main.get_by_label("Search").fill("coffee")
    expect(main).to_contain_text("Nothing matches")
    main.get_by_label("Search").fill("drink")
    button(main, "Forget").click()
    button(dialog, "Forget").click()
    expect(main).to_contain_text("Nothing matches")

    main = visit(page, "Checkpoints")
    main.locator("summary", has_text="approved").click()
    expect(main.locator(".badge")).to_have_text("added")
    button(main, "Undo").click()
    button(dialog, "Undo").click()
    expect(main.get_by_role("status")).to_contain_text("approved")
    assert not (HOME / "groups/main/approved").exists()
    main.locator("summary", has_text="Undo of").click()
    button(main.locator("details", has_text="Undo of"), "Restore this").click()
    button(dialog, "Restore").click()
    expect(main.get_by_role("status")).to_contain_text("Put back")
    assert (HOME / "groups/main/approved").exists()

    main = visit(page, "Cost")
    expect(main.locator("svg rect").first).to_be_visible()
    main.get_by_text("The same as a table").click()
    # Two requests, each of 100 tokens in and 10 out.
    expect(main.get_by_role("row", name=re.compile("^family"))).to_contain_text("$0.30")

    main = visit(page, "Receipts")
    button(main, "Verify the chain").click()
    expect(main.get_by_role("status")).to_contain_text("intact: 3 receipts")
    with closing(sqlite3.connect(HOME / "data/rockpool.db", timeout=60)) as database, database:
        database.execute("UPDATE receipts SET tool = 'other' WHERE seq = 2")
    button(main, "Verify the chain").click()
    expect(main.get_by_role("status")).to_contain_text("at number 2")


def edits_the_config(page: Page) -> None:
    main, file = visit(page, "Config"), HOME / "config.toml"
    editor, before = main.get_by_label("config.toml"), file.read_text()
    shown = editor.input_value()
    editor.fill(shown.replace("always_ask", "always_aks"))
    button(main, "Save").click()
    expect(main.get_by_role("status")).to_contain_text("always_aks")
    assert file.read_text() == before

    editor.fill(shown.replace("always_ask", "require_code = ['resume']\nalways_ask"))
    visit(page, "Chat")
    button(visit(page, "Config"), "Save").click()
    expect(main.get_by_role("status")).to_have_text("Saved.")
    assert "require_code" in file.read_text()


def outlasts_a_restart_and_resumes_with_a_code(page: Page) -> None:
    visit(page, "Chat")
    button(page, "Stop all").click()
    expect(button(page, "Resume")).to_be_visible()
    with refused():
        cue("stop")
        expect(page.get_by_text("Rockpool does not answer. Reconnecting")).to_be_visible()
        page.get_by_label("Message", exact=True).fill("Kept")
        button(page, "Send").click()
        expect(page.locator(".toast")).to_contain_text("does not answer")
        cue("start")
        expect(page.get_by_text("Connected")).to_be_visible()
    code = cue("enroll")
    button(page, "Resume").click()
    page.get_by_label("six digits").fill(code)
    page.keyboard.press("Enter")
    expect(button(page, "Resume")).to_be_hidden()
    cue("begin", "Joined again. " * 20)
    button(page, "Send").click()
    expect(page.locator(".draft")).to_contain_text("Joined again.")
    expect(page.locator(".said").last).to_contain_text("Kept")
    cue("release")
    expect(button(page, "Stop reply")).to_be_hidden()


def fits_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 720})
    for name in PAGES:
        button(page, "Menu").click()
        main = visit(page, name)
        assert main.evaluate("it => it.scrollWidth <= it.clientWidth && it.clientWidth <= 360"), name
        expect(button(page, "Stop all")).to_be_in_viewport(ratio=1)


def picture(width: int, height: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + bytes([40, 90 + row * 120 // height, 170]) * width for row in range(height))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def silence() -> bytes:
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(32000))
    return sound.getvalue()


def hand_over(target: Locator, how: str, name: str, text: str) -> None:
    """Drops or pastes a file."""
    script = """(target, [how, name, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([text], name));
        const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
        target.dispatchEvent(new (how === "drop" ? DragEvent : ClipboardEvent)(how, options));
    }"""
    target.evaluate(script, [how, name, text])


def sends_and_shows_files(page: Page) -> None:
    main, log = visit(page, "Chat"), page.get_by_role("log")
    box, drawing = page.get_by_label("Message", exact=True), "<svg onload='alert(1)'/>"
    with page.expect_file_chooser() as chooser:
        button(main, "Attach files").click()
    chooser.value.set_files(
        [
            FilePayload(name="sea.png", mimeType="image/png", buffer=picture(640, 360)),
            FilePayload(name="hum.wav", mimeType="audio/wav", buffer=silence()),
            FilePayload(name="huge.bin", mimeType="", buffer=bytes((1 << 20) + 1)),
        ]
    )
    expect(page.locator(".toast")).to_contain_text("over the limit of 1 MB")
    button(page, "Dismiss").click()
    hand_over(log, "drop", "plan.svg", drawing)
    hand_over(box, "paste", "mistake.txt", "a")
    button(main, "Remove mistake.txt").click()
    expect(main.locator(".tray .chip")).to_have_count(3)

    (HOME / "groups/main/list.md").write_text("milk\neggs\n")
    (HOME / "groups/main/chart.png").write_bytes(picture(300, 120))
    cue("call", ["file_write", {"path": "list.md", "content": "milk\n<b>rice</b>\n"}])
    cue("call", ["send_file", {"path": "chart.png", "caption": "The chart"}])
    cue(
        "say",
        "## Tides\n**注意：**明天 https://example.org/?q=_tide_ ![map](https://example.org/map.png)\n\n"
        "| Day | Sum |\n|---|--:|\n| Monday | 2*3*4 |\n\n```sh\nls **/*.md\n```",
    )
    box.press("Enter")
    reply = log.locator(".sent", has_text="Tides")
    expect(reply.locator("strong").last).to_have_text("注意：")
    expect(reply.locator("td.right")).to_have_text("2*3*4")
    expect(reply.get_by_role("link").first).to_have_attribute("href", "https://example.org/?q=_tide_")
    expect(reply.locator("img")).to_have_count(0)
    expect(main.locator(".tray .chip")).to_have_count(0)
    log.locator(".edits").last.scroll_into_view_if_needed()
    expect(log.locator(".diff .added")).to_have_text("+<b>rice</b>")
    expect(log.locator(".diff .removed")).to_have_text("-eggs")

    for name in ("Chat", "Messages"):
        main = visit(page, name)
        for file, width in (("chart.png", 300), ("sea.png", 640)):
            main.locator(".file", has_text=file).scroll_into_view_if_needed()
            expect(main.get_by_alt_text(file)).to_have_js_property("naturalWidth", width)
        main.locator(".file", has_text="hum.wav").scroll_into_view_if_needed()
        expect(main.locator("audio")).to_have_js_property("duration", 2)
        with page.expect_download() as download:
            main.get_by_role("button", name="plan.svg").click()
        assert (download.value.suggested_filename, download.value.path().read_text()) == ("plan.svg", drawing)
    next((HOME / "data/media/main").glob("*plan.svg")).unlink()
    expect(visit(page, "Chat").locator(".file", has_text="plan.svg")).to_contain_text("No longer kept")


def is_sent_back_when_revoked(page: Page) -> None:
    [token] = json.loads(run("token", "list", "--json"))
    with refused():
        run("token", "revoke", token["name"])
        expect(page.get_by_text("token was revoked")).to_be_visible()
        page.get_by_label("paste the link").fill("0123")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).not_to_be_empty()
    page.get_by_label("paste the link").fill(run("dashboard"))
    page.keyboard.press("Enter")
    button(page, "Menu").click()
    with refused():
        button(page, "Sign out").click()
        button(page.get_by_role("dialog"), "Sign out").click()
        expect(page.get_by_role("heading", name="Pair this browser")).to_be_visible()
    assert json.loads(run("token", "list", "--json")) == []


def story(page: Page) -> None:
    page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    # Breaches of the content security policy are logged as errors too.
    page.on("console", lambda it: complaints.append(it.text) if it.type == "error" else None)
    page.on("pageerror", lambda it: complaints.append(it.message))
    for step in (
        pairs,
        chats_and_approves,
        stops_and_resumes,
        works_from_the_keyboard,
        manages,
        edits_the_config,
        outlasts_a_restart_and_resumes_with_a_code,
        sends_and_shows_files,
        fits_a_phone,
        is_sent_back_when_revoked,
    ):
        step(page)
        assert not complaints, (step.__name__, complaints)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        story(playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page(locale="en-US"))
