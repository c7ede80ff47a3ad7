# What the host itself says in a chat. Messages are Markdown.
# A variable that holds a name or a cause arrives as a code span, so it needs no quotes.
# The variable `sign` begins a command: a slash, or what the chat's platform needs in its place.

## Turns

cut-short = I was cut short, so I may not have finished. Ask me to go on if something is missing.
set-aside = I couldn't answer that after several tries, so I've set it aside.
model-refused = The model refused that request, so I stopped, and took it out of our conversation. You can ask in other words, or ask something else.
only-thinking = The model spent its whole answer on thinking, so I have no reply. Try asking for less at once. An owner can raise the provider's `max_tokens`, or lower its `reasoning_effort`.
abridged = (That message was too long for me, so I read only its start. Send the rest in shorter parts. If the model has a larger window, an owner can raise `context_window`.)
overspent = I stopped before finishing, as that reached the spending limit for one turn. Ask me to go on if you want more.
disk-limit = I stopped before finishing, as I was taking too much disk space. Ask me to delete files that you don't need.
parked = I can't answer right now. Your messages are kept, and I'll reply once I can.
out-of-budget = I can't answer right now, as this chat has reached its spending limit. Your messages are kept, and I'll reply when the limit renews or an owner raises it.
building = My setup has changed, so I'm rebuilding it before I answer. That can take a few minutes.
too-fast = That is too many messages for one minute. I skipped some; ask again shortly.
attachment-too-big = I couldn't take { $name }: it is too big. Try a smaller one. An owner can raise `media.max_mb`, as far as this platform allows.
attachment-unavailable = I couldn't download { $name }. Try sending it again.
attachment-unreadable = I couldn't read { $name }: it is damaged, or of a kind that I can't open.
attachment-damaged = I couldn't read { $name }: it is damaged or incomplete. Try saving it again, and send the new copy.
attachment-encrypted = I couldn't read { $name }: it is locked with a password. Send a copy that has none.
attachment-too-much = I couldn't read { $name }: it holds more than I can open at once. Send the part that matters.
attachment-encoding = I couldn't read { $name }: I can't tell how its text is encoded. Save it as UTF-8, and send it again.
attachment-scan = I couldn't read { $name }: it holds only pictures of pages. Send the text, or the pages as photos.
attachment-unsupported = I can't open { $name }: this kind of file is not supported. Send a document as a PDF or text, and a picture as a JPEG.
attachment-no-transcription = I couldn't turn { $name } into text. Please type it instead.
attachment-no-speech = I heard no speech in { $name }. Try recording it again, or type it.
attachment-undecodable = I can't listen to { $name }: its format is { $format }. Send it as a voice note, or as MP3, M4A or MP4.
attachment-unknown-sound = I can't listen to { $name }: I don't know its format. Send it as a voice note, or as MP3, M4A or MP4 in mono or stereo.

## For the owner

job-failed = { $job } did not finish.
job-held = I'm held up with { $job }, and will do it as soon as I can.
unanswered =
    I could not finish answering this, in { $chat }: { $text }

    { $cause }
late = Late: this was due on { $due }.

fault =
    I can't answer until this is mended. Messages are kept.

    { $cause }
outage =
    I can't answer right now, as the model's provider is down or overloaded. Messages are kept, and I'll reply once it is back.

    { $cause }
attention =
    This needs your attention.

    { $cause }
build-failed =
    The agent of the group { $group } did not build, and there is no earlier one to use.
    ```
    { $output }
    ```
build-failed-kept =
    The agent of the group { $group } did not build, so its last good one stays in use.
    ```
    { $output }
    ```
send-failed =
    A message to { $chat } was refused: { $cause }

    It said: { $text }

    To try again: `rockpool outbox resend { $id }`
send-unknown =
    A message to { $chat } may not have arrived: { $cause }

    It said: { $text }

    If it is missing: `rockpool outbox resend { $id }`
budget-warning = Spending has reached { $percent } % of { $limit }. At the limit I stop answering. `rockpool usage` has the details.
fell-back =
    I'm using a fallback model until this is mended.

    { $cause }
missed =
    I may have missed messages on { $channel }. If one needs an answer, have it sent again.

    { $cause }
maybe-missed = I was out of touch with { $channel } for { $hours ->
        [one] { $hours } hour
       *[other] { $hours } hours
    }, which is longer than it keeps messages, so I may have missed some.

## Approvals

asked-by-person = { $who } asked in { $chat }.
asked-by-job-of = { $who } started { $job } in { $chat }.
asked-by-job = I'm working on { $job } for { $chat }.
asked-by-someone = I was asked something in { $chat }.
asked-for-private-chat = { $who } of the group { $group } has written to me in private. May I answer there?
a-private-chat = a private chat
wants = For that I want to { $deed }
empty-argument = (empty)
approval = An owner has { $seconds } s to answer { $answers }.
shown-to-owner = Only an owner can allow that, so an owner is shown this request, but not the rest of our chat.
approval-of-asker = You or an owner have { $seconds } s to answer { $answers }.
answers-or-owners = `{ $token } approve` or `{ $token } deny`. An owner can also answer `{ $token } always` to allow { $grant }
always-is-owners = Only an owner can allow that for always. You can answer with approve or deny.
had-read = Before this I had read { $sources }. Text from outside can mislead me.
source-site = the site { $it }
source-search = search results
source-service = answers from { $it }
source-attachment = an attachment
source-forward = a forwarded message
source-mail = a mail
source-event = an event's text
source-file = outside text, after which { $it } changed in my folders
source-earlier = something that was kept from earlier outside text
source-private = something from outside
doubt-composed = This would send more than was typed to me, so check that it gives nothing away.
doubt-tunnel = Nobody can see what goes through such a connection, and it would be allowed until this turn ends.
doubt-browser = A browser can send anything to any site, and it would be allowed until this turn ends.
doubt-too-many = I have made many requests since, and even the choice of them can give something away.
doubt-removes = This can't be undone, so check that it is wanted.
doubt-steers = This would steer what I do later, so check that it is wanted.
deed-chart = send a chart of { $it }
deed-device-history = read the history of { $it }
deed-device-list = list the devices
deed-device-set = set the device { $it } to this
deed-homeassistant-call = have Home Assistant do { $it }
deed-network-read = open { $it }
deed-network-send = send something to { $it }
owners-answer = Only an owner can answer that request.
owner-approved = An owner approved { $tool }.
owner-denied = An owner denied { $tool }, so it was not run.
answers = `{ $token } approve`, `{ $token } deny`, or `{ $token } always` to allow { $grant }
answers-with-code = `{ $token } approve CODE`, with a one-time code, or `{ $token } deny`
answers-lasting = `{ $token } approve`, `{ $token } deny`, or `{ $token } always` to allow exactly this from now on
answers-once = `{ $token } approve` or `{ $token } deny`
approved-lasting = Approved, for this time and from now on.
once-only = This can't be allowed for always. Answer with approve or deny.
grant-any = any { $tool } { $place }
grant-scoped = { $tool } for { $scope } { $place }
grant-network = sending anything to { $scope } { $place }
grant-no-checkpoint = changes that can't be undone, in the folder { $scope } { $place }
grant-in-group = in the group { $group }
grant-in-private = in that person's private chat
button-approve = Approve
button-deny = Deny
button-always = Always
choice-hint = Answer with a number.
approved = Approved.
approved-always = Approved, and from now on so is { $grant }. `rockpool grants` can undo that.
denied = Denied.
no-answer = No answer came in time, so { $tool } was not run.
no-such-approval = No approval has that token.
expired = That request had expired, so nothing was run.
already-answered = That request was answered already, so nothing more was run.
withdrawn = That request was withdrawn, so nothing was run.
code-each-time = This needs a one-time code each time, so it can't be allowed for always.
code-needed = This needs a one-time code. Add the six digits from your authenticator app.
not-enrolled = This needs a one-time code, but none is set up. Run `rockpool totp enroll`.
code-wrong = That code is wrong. If it keeps happening, check the clocks of the phone and the host.
code-used = That code was used already. Wait for the next one.
code-locked = Too many wrong codes. Try again in { $seconds } s.

## People and private chats

private-question =
    { $name } ({ $person }, { $account }) of the group { $group } has written to me in private. May I answer there?

    That chat would have the group's tools, budget and folder. What is said in it stays out of every other chat, yours too.

    Answer `{ $token } approve` or `{ $token } deny`.
private-asked = I've asked an owner whether we may talk in private. They don't see what you wrote. I'll keep up to { $most } messages, and answer them if they say yes.
private-opened = We can talk in private now. Nothing from here reaches { $group } or anyone else's chat unless you ask. Whoever runs my computer can still read its disk, and an owner sees any action that needs their approval.
private-denied = An owner said no to a private chat, so I've deleted what you wrote here. You can still ask me in { $group }.
private-unanswered = No owner answered, so I've deleted what you wrote here. Write again, and I'll ask again.
private-text = (private)
link-code = From your other account, send me `{ $sign }link { $code }` within { $minutes } minutes. Give it to nobody else: whoever sends it counts as you.
link-in-private = Send me { $sign }link in a private chat, so that nobody else sees your code.
link-wrong = That code is wrong, used or too old. Send me { $sign }link in private from your first account for a new one.
link-same = That code was for your other account, and it is used up now. Send { $sign }link for a new one.
linked = { $account_name } ({ $account }) and { $name } are one person to me now. If that is wrong, ask an owner to run `rockpool person unlink`.

## Acknowledgements

acknowledge = 🚨 { $text }
acknowledge-again = 🚨 Nobody has acknowledged this yet: { $text }
acknowledge-hint = Reply "ok" to say that you have seen it, or send `{ $sign }ack { $id }`.
button-acknowledge = I'm on it
acknowledged = ✅ { $name } has acknowledged: { $text }
acknowledge-already = { $name } has acknowledged that already.
acknowledge-nothing = There is nothing to acknowledge any more.
acknowledge-members-only = Only a member can acknowledge that, so it still waits for one.

## Reminders

reminder = ⏰ Reminder: { $text }
reminder-from = ⏰ Reminder from { $name }: { $text }
reminder-hint = Reply "done" or "snooze 10m", or send `{ $sign }done { $id }`.
reminder-undelivered = I couldn't reach { $name } in private, so this reminder was not delivered: { $text }
button-done = Done
button-snooze-minutes = Snooze 10 min
button-snooze-hour = Snooze 1 h
reminder-done = Reminder { $id } is done.
reminder-done-for-now = Reminder { $id } is done for now. It comes again on { $time }.
reminder-snoozed = Reminder { $id } is snoozed until { $time }.
reminder-cancelled = Reminder { $id } is cancelled.
reminder-ended = Reminder { $id } has ended already.
reminder-unknown = This chat has no such reminder; see { $sign }reminders.
reminder-not-yours = Only its author, the person whom it is for or an owner can change reminder { $id }.
reminder-unclear-time = I can't be sure which later time that is. Try `{ $sign }snooze { $id } 30m` or `{ $sign }snooze { $id } tomorrow 9am`.
reminders = Reminders. To change one, send `{ $sign }snooze NUMBER 1h`, `{ $sign }done NUMBER` or `{ $sign }reminders cancel NUMBER`.
reminders-none = No reminders are set.
reminders-repeating = { $time }, repeating
reminders-held = held, and not sent
reminders-more = and { $count } more

## What an approval is for. Each is the `deed` of `wants`.

deed-archive-search = search our older conversation for { $it }
deed-ask-choice = put this question to the chat, with choices
deed-browser = take the step { $it } in the web browser
deed-chat-list = list the chats that I know of
deed-credential = send a request to { $it }, logged in with { $scope }
deed-delegate = have a helper do this
deed-file-edit = replace some text in the file { $it }
deed-file-list = list the files in a folder
deed-file-read = read the file { $it }
deed-file-write = write the file { $it }, with this text
deed-gpio-pulse = switch { $it } on for a moment, and off again
deed-gpio-read = see whether { $it } is on
deed-gpio-write = switch { $it }, where 1 is on and 0 is off
deed-group-file-write = write the file { $it } in the folder of { $scope }, with this text
deed-group-register = start serving the chat { $it }
deed-history-read = read earlier messages
deed-history-search = search earlier messages
deed-http-request = send a request to { $it }
deed-instructions-change = change my standing instructions for { $it }
deed-job-cancel = end the background job { $it }
deed-job-list = list the background jobs
deed-job-start = start the background job { $it }, to do this
deed-memory-forget = forget something for good
deed-memory-list = list what I remember
deed-memory-search = search what I remember
deed-memory-store = remember this
deed-mqtt-publish = send this to the devices that listen to { $it }
deed-network = connect to { $scope }
deed-person-update = change what I know of someone
deed-procedures = change the procedure { $it }
deed-react = react with { $it }
deed-remind = set this reminder
deed-reminders = list or change reminders
deed-schedule-task = schedule a task, to do this
deed-send-file = send the file { $it }
deed-send-message = send this message
deed-send-voice = say this in a voice note
deed-sensor-read = read the sensor { $it }
deed-shell = run this command
deed-skill = load the skill { $it }
deed-skill-install = install the skill { $it }
deed-sop-propose = propose the procedure { $it }
deed-sop-record = propose my last steps as the procedure { $it }
deed-sop-run = run the procedure { $it }
deed-task-change = change the task { $it }
deed-task-list = list the scheduled tasks
deed-web-fetch = read the page { $it }
deed-web-search = search the web for { $it }
deed-other = use the tool { $tool }
deed-save = save this procedure, so that it can run
deed-start = start this procedure
deed-step = carry out this step

## Receipts

receipts = Receipts:
receipt = { $tool } { $outcome }: { $id }
receipt-reported = { $tool } { $outcome }, as the sandbox reports: { $id }
receipts-more = and { $count } more
receipt-forged = (no such receipt was issued)
outcome-ok = ok
outcome-failed = failed
outcome-refused = refused
outcome-unknown = unknown

## Owners' commands

stopped = Everything is stopped. New messages are kept until an owner sends { $sign }resume.
not-stopped = Rockpool is not stopped.
resumed = Resumed.
paired = You are now an owner. Send { $sign }register in a chat to have me serve it.
registered = This chat is now in the group { $group }. Call me with { $mention }.
already-registered = This chat is in the group { $group } already.
not-registered = I don't serve this chat yet. Send `{ $sign }register NAME` to add it to a group.
name-needed = Give the group a name of a-z, 0-9 and -, as in `{ $sign }register family`.
config-unchanged = I couldn't change config.toml. The log says why.
owners-only = Only an owner can do that.

## Everyday commands. The menu-* messages are plain text.

help = Call me with { $mention }, or reply to me. Write while I work, and I'll take it into account. Commands:
menu-help = List the commands
menu-status = Show what I'm doing
menu-stop = Stop the current answer
menu-undo = Take back the last changes to files
menu-jobs = Show or cancel background jobs
menu-reminders = Show or cancel reminders
menu-done = Mark the last reminder as done
menu-snooze = Have the last reminder again later
menu-procedures = List, explain or pause automations
menu-new = Start a fresh conversation
menu-compact = Shorten this conversation to a summary
menu-usage = Show tokens and cost (owners)
menu-model = Show the model, or switch it (owners)
menu-why = Tell what became of the last messages
menu-link = Link your account on another platform

turn-stopped = Stopped.
leftovers-stopped = Stopped, along with the programs that were left running in the background.
nothing-to-stop = There was nothing to stop.
fresh = This is a fresh conversation. My memories and files are kept.
will-compact = I'll shorten this conversation to a summary before my next answer.

jobs = Background jobs. To end one, send `{ $sign }jobs cancel NUMBER`.
jobs-none = This chat has no background jobs.
jobs-begun = Job { $id }, { $title }: starting, or waiting for a sandbox, for { $minutes } min
jobs-open = Job { $id }, { $title }: running for { $minutes } min. Its last step: { $tool }
jobs-done = Job { $id }, { $title }: done
jobs-failed = Job { $id }, { $title }: did not finish
jobs-cancelled = Job { $id }, { $title }: cancelled
jobs-go-on = Background jobs go on; see { $sign }jobs.
job-report = Job { $id }, { $title }:
job-cancelled = Job { $id } is cancelled.
job-not-running = This chat has no running job { $id }; see { $sign }jobs.

status = Group { $group }, model { $model }.
status-idle = I have nothing to do in this chat.
status-working = I've been working on an answer for { $seconds } s.
status-waiting = { $count ->
        [one] { $count } message is waiting.
       *[other] { $count } messages are waiting.
    }
status-jobs = { $count ->
        [one] { $count } background job is
       *[other] { $count } background jobs are
    } running; see { $sign }jobs.
status-approvals = { $count ->
        [one] { $count } request needs an owner's approval.
       *[other] { $count } requests need an owner's approval.
    }
status-undelivered = { $count ->
    [one] { $count } message of mine
   *[other] { $count } messages of mine
} may not have arrived. An owner can see which with `rockpool outbox list`.
status-fault = Something needs mending. An owner can see what with { $sign }status.
status-cause = Needs mending: { $cause }

usage-group = The group { $group } has used:
usage-all = All groups together have used:
usage-today = Today: { $totals }
usage-month = This month: { $totals }
usage-totals = { $requests ->
        [one] { $requests } request
       *[other] { $requests } requests
    }, { $input } tokens in (and { $cached } cached), { $output } out
usage-cost = { $totals }, about ${ $dollars }

model = This group uses { $model }.
model-choices = An owner can switch with `{ $sign }model NAME`, or go back with `{ $sign }model default`:
model-switched = From its next answer on, this group uses { $model }.
model-unknown = No provider or model is called { $name }.

why-nothing = I have no messages from this chat yet.
fate-not-allowed = ignored: the sender may not talk to this group
fate-owners-only = not carried out: only an owner can do that
fate-rate-limited = skipped: too many messages in one minute
fate-command = a command
fate-no-trigger = not addressed to me, so only overheard
fate-queued = queued
fate-running = being answered
fate-retrying = failed, and will be tried again
fate-parked = kept until I can answer
fate-cut-short = cut short
fate-set-aside = set aside after failing every try
fate-stopped = stopped on request
fate-silent = read, and I chose to say nothing
fate-answered = answered
fate-sending = answered, and the reply is on its way
fate-send-failed = answered, but the reply was refused
fate-send-unknown = answered, but the reply may not have arrived
model-effort = Its reasoning effort is { $effort }.
model-effort-default = Its reasoning effort is the model's default.
model-effort-fixed = Its reasoning effort can't be set.
model-price-guessed = Its price is not known, so budgets count a cautious guess.

## What is an owner's, or another person's

instructions-stray =
    New instructions for the group { $group } turned up while its agent was running, so I can't tell whether you wrote them or it did. They are not in force, and are kept in its folder as { $aside }. Shall I make this change?

    { $diff }

    Answer `{ $token } approve` or `{ $token } deny`.
anothers-nobody = an owner
anothers-private = (It is private, and is not shown.)
anothers-memory-forget-forget = forget for good what { $who } had me remember
anothers-procedures-cancel = end the runs of this procedure, which belongs to { $who }
anothers-procedures-delete = delete this procedure, which belongs to { $who }
anothers-procedures-pause = pause this procedure, which belongs to { $who }
anothers-procedures-resume = resume this procedure, which belongs to { $who }
anothers-reminders-cancel = cancel this reminder, which belongs to { $who }
anothers-reminders-done = mark as done this reminder, which belongs to { $who }
anothers-reminders-snooze = put off this reminder, which belongs to { $who }
anothers-task-change-cancel = cancel this task, which belongs to { $who }
anothers-task-change-pause = pause this task, which belongs to { $who }
anothers-task-change-resume = resume this task, which belongs to { $who }
anothers-task-change-update = change this task, which belongs to { $who } and runs with their rights

## Checkpoints. The gap-* messages are plain text.

deed-no-checkpoint = go on with no copy of these files, so a change to them could not be undone
gap = { $more ->
        [0] { $first }
       *[other] { $first } (and { $more } more)
    }
gap-too-large = { $path } is too large for checkpoints.max_mb
gap-no-room = { $path } does not fit: the disk or checkpoints.max_mb is full
gap-unreadable = { $path } can't be read
gap-too-many = { $path } has too many files
gap-too-deep = { $path } has too many levels of folders
gap-failed = { $path } could not be copied; the disk may be full
undo-done = I took back the changes to files from { $when }.
undo-undone = I took back the undo from { $when }.
undo-changed-nothing = There is nothing that I can take back of the changes from { $when }.
undo-files = { $more ->
        [0] { $names }
       *[other] { $names } and { $more } more
    }
undo-restored = Put back: { $files }
undo-removed = Removed: { $files }
undo-changed-since = Kept, as they were edited afterwards: { $files }
undo-no-copy = Could not be put back, as I have no copy: { $files }
undo-not-written = Could not be written: { $files }
undo-moved-aside = In the way, and so renamed: { $files }
undo-overlapped = Other work was going on in that folder at the same time, so some of this may be its changes.
undo-again = Send { $sign }undo again to take this back.
undo-nothing = There is no recent change to files to undo here.
undo-off = Checkpoints are turned off, so nothing can be undone.
undo-not-yours = The last changes here were not made for you, so only whoever asked for them, or an owner, can undo them. `{ $sign }undo mine` takes back your own.
undo-busy = I'm still working on those files. Wait for my answer or send { $sign }stop, then send { $sign }undo again.
undo-failed = I could not finish undoing that. Nothing is lost, and { $sign }undo tries again.
