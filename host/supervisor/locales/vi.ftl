# Vietnamese. Model-translated from en.ftl; no native speaker has checked it.
# Commands and the words approve, deny, always and default are typed in English.

## Turns

cut-short = Mình bị ngắt giữa chừng nên có thể chưa làm xong. Nếu còn thiếu gì, hãy bảo mình làm tiếp.
set-aside = Mình đã thử nhiều lần mà không trả lời được, nên đành gác tin đó lại.
model-refused = Mô hình đã từ chối yêu cầu đó, nên mình dừng lại và bỏ nó khỏi cuộc trò chuyện. Bạn có thể hỏi theo cách khác, hoặc hỏi việc khác.
only-thinking = Mô hình đã dùng hết độ dài câu trả lời để suy nghĩ, nên mình chưa có câu trả lời. Hãy thử hỏi từng phần nhỏ hơn. Chủ sở hữu có thể tăng `max_tokens` hoặc giảm `reasoning_effort` của nhà cung cấp.
abridged = (Tin nhắn đó quá dài nên mình chỉ đọc được phần đầu. Hãy gửi phần còn lại thành các tin ngắn hơn. Nếu mô hình có cửa sổ ngữ cảnh lớn hơn, chủ sở hữu có thể tăng `context_window`.)
overspent = Mình dừng lại khi chưa xong vì đã chạm hạn mức chi cho một lượt. Nếu cần, hãy bảo mình làm tiếp.
disk-limit = Mình dừng lại khi chưa xong vì đã dùng quá nhiều dung lượng đĩa. Hãy bảo mình xóa những tệp bạn không cần.
parked = Hiện mình chưa trả lời được. Tin nhắn của bạn vẫn được giữ, mình sẽ trả lời ngay khi có thể.
out-of-budget = Hiện mình chưa trả lời được vì cuộc trò chuyện này đã chạm hạn mức chi. Tin nhắn của bạn vẫn được giữ, mình sẽ trả lời khi hạn mức được làm mới hoặc chủ sở hữu tăng hạn mức.
building = Thiết lập của mình vừa thay đổi nên mình cần dựng lại trước khi trả lời. Việc này có thể mất vài phút.
too-fast = Quá nhiều tin nhắn trong một phút. Mình đã bỏ qua một số tin; lát nữa hãy hỏi lại nhé.
attachment-too-big = Mình không nhận được { $name } vì tệp quá lớn. Hãy thử tệp nhỏ hơn. Chủ sở hữu có thể tăng `media.max_mb`, trong giới hạn của nền tảng này.
attachment-unavailable = Mình không tải được { $name }. Hãy thử gửi lại.
attachment-unreadable = Mình không đọc được { $name }: tệp bị hỏng hoặc thuộc loại mình không mở được.
attachment-damaged = Mình không đọc được { $name }: tệp bị hỏng hoặc chưa đầy đủ. Hãy lưu lại rồi gửi bản mới.
attachment-encrypted = Mình không đọc được { $name }: tệp bị khóa bằng mật khẩu. Hãy gửi bản không có mật khẩu.
attachment-too-much = Mình không đọc được { $name }: nội dung nhiều hơn mức mình mở được một lần. Hãy gửi phần cần thiết.
attachment-encoding = Mình không đọc được { $name }: mình không rõ tệp dùng bảng mã nào. Hãy lưu dạng UTF-8 rồi gửi lại.
attachment-scan = Mình không đọc được { $name }: tệp chỉ có ảnh chụp các trang. Hãy gửi phần chữ, hoặc gửi từng trang dưới dạng ảnh.
attachment-unsupported = Mình không mở được { $name }: loại tệp này chưa được hỗ trợ. Hãy gửi tài liệu dạng PDF hoặc văn bản, và ảnh dạng JPEG.
attachment-no-transcription = Mình không chuyển được { $name } thành chữ. Bạn vui lòng gõ lại nhé.
attachment-no-speech = Mình không nghe thấy lời nói nào trong { $name }. Hãy ghi âm lại, hoặc gõ chữ nhé.
attachment-undecodable = Mình không nghe được { $name } vì tệp ở định dạng { $format }. Hãy gửi dạng tin nhắn thoại, MP3, M4A hoặc MP4.
attachment-unknown-sound = Mình không nghe được { $name } vì không rõ định dạng. Hãy gửi dạng tin nhắn thoại, hoặc MP3, M4A, MP4 (mono hay stereo).

## For the owner

job-failed = { $job } đã không hoàn tất.
job-held = { $job } đang bị hoãn. Mình sẽ làm ngay khi có thể.
unanswered =
    Mình chưa trả lời xong tin này, trong { $chat }: { $text }

    { $cause }
late = Bị trễ: việc này đến hạn lúc { $due }.

fault =
    Mình không thể trả lời cho đến khi lỗi này được khắc phục. Tin nhắn vẫn được giữ.

    { $cause }
outage =
    Hiện mình chưa trả lời được vì nhà cung cấp mô hình đang gặp sự cố hoặc quá tải. Tin nhắn vẫn được giữ, mình sẽ trả lời khi họ hoạt động lại.

    { $cause }
attention =
    Việc này cần bạn xem qua.

    { $cause }
build-failed =
    Không dựng được tác tử của nhóm { $group }, và không có bản nào trước đó để dùng.
    ```
    { $output }
    ```
build-failed-kept =
    Không dựng được tác tử của nhóm { $group }, nên bản chạy tốt gần nhất vẫn được dùng.
    ```
    { $output }
    ```
send-failed =
    Một tin nhắn gửi tới { $chat } bị từ chối: { $cause }

    Nội dung: { $text }

    Để thử lại: `rockpool outbox resend { $id }`
send-unknown =
    Một tin nhắn gửi tới { $chat } có thể chưa đến nơi: { $cause }

    Nội dung: { $text }

    Nếu không thấy tin đó: `rockpool outbox resend { $id }`
budget-warning = Chi tiêu đã đạt { $percent } % của { $limit }. Khi chạm hạn mức, mình sẽ ngừng trả lời. Xem chi tiết bằng `rockpool usage`.
fell-back =
    Mình đang dùng mô hình dự phòng cho đến khi lỗi này được khắc phục.

    { $cause }
missed =
    Có thể mình đã bỏ lỡ một số tin nhắn trên { $channel }. Nếu có tin cần trả lời, hãy gửi lại tin đó.

    { $cause }
maybe-missed = Mình mất kết nối với { $channel } trong { $hours } giờ, lâu hơn thời gian nền tảng này giữ tin nhắn, nên có thể đã bỏ lỡ một số tin.

## Approvals

asked-by-person = { $who } đã nhờ mình trong { $chat }.
asked-by-job-of = { $who } đã bắt đầu { $job } trong { $chat }.
asked-by-job = Mình đang làm { $job } cho { $chat }.
asked-by-someone = Có người nhờ mình trong { $chat }.
asked-for-private-chat = { $who } thuộc nhóm { $group } đã nhắn riêng cho mình. Mình có được trả lời ở đó không?
a-private-chat = một cuộc trò chuyện riêng
wants = Để làm việc đó, mình muốn { $deed }
empty-argument = (trống)
approval = Chủ sở hữu có { $seconds } giây để trả lời { $answers }.
shown-to-owner = Chỉ chủ sở hữu mới cho phép được việc này, nên chủ sở hữu sẽ thấy yêu cầu này, nhưng không thấy phần còn lại của cuộc trò chuyện.
approval-of-asker = Bạn hoặc chủ sở hữu có { $seconds } giây để trả lời { $answers }.
answers-or-owners = `{ $token } approve` hoặc `{ $token } deny`. Chủ sở hữu còn có thể trả lời `{ $token } always` để cho phép { $grant }
always-is-owners = Chỉ chủ sở hữu mới có thể cho phép mãi mãi. Bạn có thể trả lời approve hoặc deny.
had-read = Trước đó mình đã đọc { $sources }. Nội dung từ bên ngoài có thể đánh lừa mình.
source-site = trang { $it }
source-search = kết quả tìm kiếm
source-service = câu trả lời từ { $it }
source-attachment = một tệp đính kèm
source-forward = một tin nhắn chuyển tiếp
source-mail = một thư điện tử
source-event = nội dung của một sự kiện
source-file = nội dung bên ngoài, sau đó { $it } trong thư mục của mình đã thay đổi
source-earlier = điều được lưu lại từ nội dung bên ngoài trước đây
source-private = nội dung từ bên ngoài
doubt-composed = Việc này sẽ gửi đi nhiều hơn những gì đã được gõ cho mình, nên hãy kiểm tra để không lộ điều gì.
doubt-tunnel = Không ai thấy được những gì đi qua kết nối này, và nó sẽ được phép cho đến hết lượt này.
doubt-browser = Trình duyệt có thể gửi bất cứ gì đến bất cứ trang nào, và nó sẽ được phép cho đến hết lượt này.
doubt-too-many = Từ đó mình đã gửi nhiều yêu cầu, và ngay cả việc chọn yêu cầu nào cũng có thể làm lộ thông tin.
doubt-removes = Việc này không thể hoàn tác, nên hãy kiểm tra xem có đúng ý không.
doubt-steers = Việc này sẽ chi phối những gì mình làm sau này, nên hãy kiểm tra xem có đúng ý không.
deed-chart = gửi biểu đồ của { $it }
deed-device-history = xem lịch sử của { $it }
deed-device-list = xem danh sách thiết bị
deed-device-set = đặt thiết bị { $it } sang trạng thái này
deed-homeassistant-call = nhờ Home Assistant thực hiện { $it }
deed-network-read = mở { $it }
deed-network-send = gửi dữ liệu đến { $it }
owners-answer = Chỉ chủ sở hữu mới trả lời được yêu cầu đó.
owner-approved = Chủ sở hữu đã đồng ý { $tool }.
owner-denied = Chủ sở hữu đã từ chối { $tool } nên việc đó không được chạy.
answers = `{ $token } approve` (đồng ý), `{ $token } deny` (từ chối), hoặc `{ $token } always` để luôn cho phép { $grant }
answers-with-code = `{ $token } approve MÃ` (đồng ý, kèm mã dùng một lần), hoặc `{ $token } deny` (từ chối)
answers-lasting = `{ $token } approve` (đồng ý), `{ $token } deny` (từ chối), hoặc `{ $token } always` để từ nay luôn cho phép đúng việc này
answers-once = `{ $token } approve` (đồng ý) hoặc `{ $token } deny` (từ chối)
approved-lasting = Đã đồng ý, cho lần này và từ nay về sau.
once-only = Việc này không thể được cho phép mãi mãi. Hãy trả lời approve hoặc deny.
grant-any = mọi lệnh { $tool } { $place }
grant-scoped = { $tool } với { $scope } { $place }
grant-network = gửi bất cứ gì đến { $scope } { $place }
grant-no-checkpoint = các thay đổi không hoàn tác được trong thư mục { $scope } { $place }
grant-in-group = trong nhóm { $group }
grant-in-private = trong cuộc trò chuyện riêng của người đó
button-approve = Đồng ý
button-deny = Từ chối
button-always = Luôn cho phép
choice-hint = Hãy trả lời bằng một con số.
approved = Đã đồng ý.
approved-always = Đã đồng ý, và từ nay luôn cho phép { $grant }. Có thể thu hồi bằng `rockpool grants`.
denied = Đã từ chối.
no-answer = Không có ai trả lời kịp nên { $tool } không được chạy.
no-such-approval = Không có yêu cầu nào mang mã đó.
expired = Yêu cầu đó đã hết hạn nên không có gì được chạy.
already-answered = Yêu cầu đó đã được trả lời rồi nên không có gì được chạy thêm.
withdrawn = Yêu cầu đó đã được rút lại nên không có gì được chạy.
code-each-time = Việc này lần nào cũng cần mã dùng một lần, nên không thể luôn cho phép.
code-needed = Việc này cần mã dùng một lần. Hãy thêm sáu chữ số từ ứng dụng xác thực của bạn.
not-enrolled = Việc này cần mã dùng một lần, nhưng mã chưa được thiết lập. Hãy chạy `rockpool totp enroll`.
code-wrong = Mã không đúng. Nếu vẫn bị như vậy, hãy kiểm tra đồng hồ của điện thoại và máy chủ.
code-used = Mã đó đã được dùng rồi. Hãy đợi mã tiếp theo.
code-locked = Nhập sai mã quá nhiều lần. Hãy thử lại sau { $seconds } giây.

## People and private chats

private-question =
    { $name } ({ $person }, { $account }) thuộc nhóm { $group } vừa nhắn riêng cho mình. Mình có được trả lời ở đó không?

    Cuộc trò chuyện đó sẽ dùng công cụ, ngân sách và thư mục của nhóm. Nội dung trong đó không đến cuộc trò chuyện nào khác, kể cả của bạn.

    Hãy trả lời `{ $token } approve` hoặc `{ $token } deny`.
private-asked = Mình đã hỏi chủ sở hữu xem chúng ta có được trò chuyện riêng không. Họ không thấy nội dung bạn viết. Mình sẽ giữ tối đa { $most } tin nhắn và trả lời nếu họ đồng ý.
private-opened = Giờ chúng ta có thể trò chuyện riêng. Không có gì ở đây đến { $group } hay cuộc trò chuyện của người khác, trừ khi bạn yêu cầu. Người quản lý máy tính của mình vẫn đọc được ổ đĩa, và chủ sở hữu sẽ thấy mọi hành động cần họ phê duyệt.
private-denied = Chủ sở hữu không đồng ý trò chuyện riêng, nên mình đã xóa những gì bạn viết ở đây. Bạn vẫn có thể hỏi mình trong { $group }.
private-unanswered = Không có chủ sở hữu nào trả lời, nên mình đã xóa những gì bạn viết ở đây. Hãy nhắn lại, mình sẽ hỏi lại.
private-text = (riêng tư)
link-code = Từ tài khoản kia của bạn, hãy gửi cho mình `{ $sign }link { $code }` trong vòng { $minutes } phút. Đừng đưa mã cho ai: người gửi mã sẽ được coi là bạn.
link-in-private = Hãy gửi { $sign }link cho mình trong cuộc trò chuyện riêng, để không ai khác thấy mã của bạn.
link-wrong = Mã đó sai, đã dùng hoặc đã hết hạn. Hãy nhắn riêng { $sign }link từ tài khoản đầu tiên để lấy mã mới.
link-same = Mã đó dành cho tài khoản kia của bạn, và giờ đã hết hiệu lực. Hãy gửi { $sign }link để lấy mã mới.
linked = Với mình, { $account_name } ({ $account }) và { $name } giờ là một người. Nếu không đúng, hãy nhờ chủ sở hữu chạy `rockpool person unlink`.

## Acknowledgements

acknowledge = 🚨 { $text }
acknowledge-again = 🚨 Chưa ai xác nhận việc này: { $text }
acknowledge-hint = Hãy trả lời "ok" để báo là bạn đã thấy, hoặc gửi `{ $sign }ack { $id }`.
button-acknowledge = Để tôi lo
acknowledged = ✅ { $name } đã xác nhận: { $text }
acknowledge-already = { $name } đã xác nhận việc đó rồi.
acknowledge-nothing = Không còn việc gì cần xác nhận.
acknowledge-members-only = Chỉ thành viên mới xác nhận được, nên việc đó vẫn đang chờ.

## Reminders

reminder = ⏰ Lời nhắc: { $text }
reminder-from = ⏰ Lời nhắc từ { $name }: { $text }
reminder-hint = Hãy trả lời "xong" hoặc "hoãn 10 phút", hoặc gửi `{ $sign }done { $id }`.
reminder-undelivered = Mình không nhắn riêng được cho { $name }, nên lời nhắc này chưa được gửi: { $text }
button-done = Xong
button-snooze-minutes = Hoãn 10 phút
button-snooze-hour = Hoãn 1 giờ
reminder-done = Lời nhắc { $id } đã xong.
reminder-done-for-now = Lời nhắc { $id } lần này đã xong. Lần tới là { $time }.
reminder-snoozed = Lời nhắc { $id } được hoãn đến { $time }.
reminder-cancelled = Đã hủy lời nhắc { $id }.
reminder-ended = Lời nhắc { $id } đã kết thúc rồi.
reminder-unknown = Cuộc trò chuyện này không có lời nhắc đó; xem { $sign }reminders.
reminder-not-yours = Chỉ người đặt, người được nhắc hoặc chủ sở hữu mới thay đổi được lời nhắc { $id }.
reminder-unclear-time = Mình không chắc đó là lúc nào. Hãy thử `{ $sign }snooze { $id } 30 phút` hoặc `{ $sign }snooze { $id } 9h sáng mai`.
reminders = Các lời nhắc. Để thay đổi, hãy gửi `{ $sign }snooze SỐ 1h`, `{ $sign }done SỐ` hoặc `{ $sign }reminders cancel SỐ`.
reminders-none = Chưa có lời nhắc nào.
reminders-repeating = { $time }, lặp lại
reminders-held = đang giữ lại, chưa gửi
reminders-more = và { $count } lời nhắc nữa

## What an approval is for. Each is the `deed` of `wants`.

deed-archive-search = tìm { $it } trong cuộc trò chuyện cũ
deed-ask-choice = hỏi cuộc trò chuyện câu này, kèm các lựa chọn
deed-browser = thực hiện bước { $it } trong trình duyệt web
deed-chat-list = liệt kê các cuộc trò chuyện mà mình biết
deed-credential = gửi một yêu cầu tới { $it }, đăng nhập bằng { $scope }
deed-delegate = giao việc này cho một trợ thủ
deed-file-edit = thay một đoạn trong tệp { $it }
deed-file-list = liệt kê các tệp trong một thư mục
deed-file-read = đọc tệp { $it }
deed-file-write = ghi tệp { $it } với nội dung này
deed-gpio-pulse = bật { $it } một lúc rồi tắt
deed-gpio-read = xem { $it } có đang bật không
deed-gpio-write = bật hoặc tắt { $it }, với 1 là bật và 0 là tắt
deed-group-file-write = ghi tệp { $it } trong thư mục của { $scope } với nội dung này
deed-group-register = bắt đầu phục vụ cuộc trò chuyện { $it }
deed-history-read = đọc các tin nhắn trước đây
deed-history-search = tìm trong các tin nhắn trước đây
deed-http-request = gửi một yêu cầu tới { $it }
deed-instructions-change = thay đổi chỉ dẫn thường trực của mình cho { $it }
deed-job-cancel = dừng việc chạy nền { $it }
deed-job-list = liệt kê các việc chạy nền
deed-job-start = bắt đầu việc chạy nền { $it } để làm điều này
deed-memory-forget = quên hẳn một điều
deed-memory-list = liệt kê những điều mình nhớ
deed-memory-search = tìm trong những điều mình nhớ
deed-memory-store = ghi nhớ điều này
deed-mqtt-publish = gửi nội dung này tới các thiết bị đang nghe { $it }
deed-network = kết nối tới { $scope }
deed-person-update = sửa thông tin về một người
deed-procedures = thay đổi quy trình { $it }
deed-react = thả cảm xúc { $it }
deed-remind = đặt lời nhắc này
deed-reminders = xem hoặc thay đổi các lời nhắc
deed-schedule-task = lên lịch một tác vụ để làm điều này
deed-send-file = gửi tệp { $it }
deed-send-message = gửi tin nhắn này
deed-send-voice = nói điều này bằng tin nhắn thoại
deed-sensor-read = đọc cảm biến { $it }
deed-shell = chạy lệnh này
deed-skill = nạp kỹ năng { $it }
deed-skill-install = cài kỹ năng { $it }
deed-sop-propose = đề xuất quy trình { $it }
deed-sop-record = đề xuất các bước vừa làm thành quy trình { $it }
deed-sop-run = chạy quy trình { $it }
deed-task-change = thay đổi tác vụ { $it }
deed-task-list = liệt kê các tác vụ đã lên lịch
deed-web-fetch = đọc trang { $it }
deed-web-search = tìm { $it } trên web
deed-other = dùng công cụ { $tool }
deed-save = lưu quy trình này để nó có thể chạy
deed-start = bắt đầu quy trình này
deed-step = thực hiện bước này

## Receipts

receipts = Biên nhận:
receipt = { $tool } { $outcome }: { $id }
receipt-reported = { $tool } { $outcome }, theo báo cáo của hộp cát: { $id }
receipts-more = và { $count } biên nhận khác
receipt-forged = (biên nhận này chưa từng được cấp)
outcome-ok = thành công
outcome-failed = thất bại
outcome-refused = bị từ chối
outcome-unknown = không rõ kết quả

## Owners' commands

stopped = Mọi thứ đã dừng. Tin nhắn mới được giữ lại cho đến khi chủ sở hữu gửi { $sign }resume.
not-stopped = Rockpool hiện không bị dừng.
resumed = Đã hoạt động trở lại.
paired = Bạn đã là chủ sở hữu. Hãy gửi { $sign }register trong cuộc trò chuyện mà bạn muốn mình tham gia.
registered = Cuộc trò chuyện này giờ thuộc nhóm { $group }. Hãy gọi mình bằng { $mention }.
already-registered = Cuộc trò chuyện này đã thuộc nhóm { $group } rồi.
not-registered = Mình chưa tham gia cuộc trò chuyện này. Hãy gửi `{ $sign }register TÊN` để thêm nó vào một nhóm.
name-needed = Hãy đặt tên nhóm chỉ gồm a-z, 0-9 và -, ví dụ `{ $sign }register gia-dinh`.
config-unchanged = Mình không sửa được config.toml. Lý do có trong nhật ký.
owners-only = Chỉ chủ sở hữu mới làm được việc đó.

## Everyday commands. The menu-* messages are plain text.

help = Hãy gọi mình bằng { $mention } hoặc trả lời tin của mình. Bạn cứ nhắn thêm khi mình đang làm, mình sẽ lưu ý. Các lệnh:
menu-help = Liệt kê các lệnh
menu-status = Xem mình đang làm gì
menu-stop = Dừng câu trả lời hiện tại
menu-undo = Hoàn tác các thay đổi tệp gần nhất
menu-jobs = Xem hoặc hủy các việc chạy nền
menu-reminders = Xem hoặc hủy lời nhắc
menu-done = Đánh dấu lời nhắc vừa rồi là đã xong
menu-snooze = Hoãn lời nhắc vừa rồi
menu-procedures = Xem, giải thích hoặc tạm dừng các quy trình
menu-new = Bắt đầu cuộc trò chuyện mới
menu-compact = Rút gọn cuộc trò chuyện thành bản tóm tắt
menu-usage = Xem số token và chi phí (chủ sở hữu)
menu-model = Xem mô hình, hoặc đổi mô hình (chủ sở hữu)
menu-why = Xem các tin nhắn gần đây được xử lý ra sao
menu-link = Liên kết tài khoản của bạn trên nền tảng khác

turn-stopped = Đã dừng.
leftovers-stopped = Đã dừng, kể cả các chương trình còn chạy nền.
nothing-to-stop = Không có gì để dừng.
fresh = Đây là cuộc trò chuyện mới. Ghi nhớ và các tệp của mình vẫn được giữ.
will-compact = Mình sẽ rút gọn cuộc trò chuyện này thành bản tóm tắt trước câu trả lời tiếp theo.

jobs = Các việc chạy nền. Để hủy một việc, gửi `{ $sign }jobs cancel SỐ`.
jobs-none = Cuộc trò chuyện này không có việc chạy nền nào.
jobs-begun = Việc { $id }, { $title }: đang bắt đầu hoặc chờ đến lượt, đã { $minutes } phút
jobs-open = Việc { $id }, { $title }: đã chạy { $minutes } phút. Bước gần nhất: { $tool }
jobs-done = Việc { $id }, { $title }: đã xong
jobs-failed = Việc { $id }, { $title }: không hoàn tất
jobs-cancelled = Việc { $id }, { $title }: đã hủy
jobs-go-on = Các việc chạy nền vẫn tiếp tục; xem { $sign }jobs.
job-report = Việc { $id }, { $title }:
job-cancelled = Đã hủy việc { $id }.
job-not-running = Cuộc trò chuyện này không có việc { $id } nào đang chạy; xem { $sign }jobs.

status = Nhóm { $group }, mô hình { $model }.
status-idle = Mình không có việc gì trong cuộc trò chuyện này.
status-working = Mình đang soạn câu trả lời, đã được { $seconds } giây.
status-waiting = Có { $count } tin nhắn đang chờ.
status-jobs = Có { $count } việc đang chạy nền; xem { $sign }jobs.
status-approvals = Có { $count } yêu cầu cần chủ sở hữu đồng ý.
status-undelivered = Có { $count } tin của mình có thể chưa đến nơi. Chủ sở hữu có thể xem bằng `rockpool outbox list`.
status-fault = Có lỗi cần khắc phục. Chủ sở hữu có thể xem bằng { $sign }status.
status-cause = Cần khắc phục: { $cause }

usage-group = Nhóm { $group } đã dùng:
usage-all = Tất cả các nhóm đã dùng:
usage-today = Hôm nay: { $totals }
usage-month = Tháng này: { $totals }
usage-totals = { $requests } yêu cầu, { $input } token vào (và { $cached } trong bộ nhớ đệm), { $output } token ra
usage-cost = { $totals }, khoảng { $dollars } USD

model = Nhóm này đang dùng { $model }.
model-choices = Chủ sở hữu có thể đổi bằng `{ $sign }model TÊN`, hoặc quay về mặc định bằng `{ $sign }model default`:
model-switched = Từ câu trả lời tiếp theo, nhóm này sẽ dùng { $model }.
model-unknown = Không có nhà cung cấp hay mô hình nào tên là { $name }.

why-nothing = Mình chưa có tin nhắn nào từ cuộc trò chuyện này.
fate-not-allowed = bị bỏ qua: người gửi không được phép nói chuyện với nhóm này
fate-owners-only = không được thực hiện: chỉ chủ sở hữu mới làm được việc đó
fate-rate-limited = bị bỏ qua: quá nhiều tin nhắn trong một phút
fate-command = một lệnh
fate-no-trigger = không gọi mình, nên mình chỉ nghe
fate-queued = đang chờ
fate-running = đang được trả lời
fate-retrying = bị lỗi, sẽ được thử lại
fate-parked = được giữ cho đến khi mình trả lời được
fate-cut-short = bị ngắt giữa chừng
fate-set-aside = bị gác lại vì lần thử nào cũng lỗi
fate-stopped = đã dừng theo yêu cầu
fate-silent = đã đọc, và mình chọn không trả lời
fate-answered = đã trả lời
fate-sending = đã trả lời, tin đang được gửi đi
fate-send-failed = đã trả lời, nhưng tin bị từ chối
fate-send-unknown = đã trả lời, nhưng tin có thể chưa đến nơi
model-effort = Mức suy luận là { $effort }.
model-effort-default = Mức suy luận là mức mặc định của mô hình.
model-effort-fixed = Không thể đặt mức suy luận cho mô hình này.
model-price-guessed = Chưa biết giá của mô hình này, nên ngân sách tính theo một mức ước lượng thận trọng.

## What is an owner's, or another person's

instructions-stray =
    Có chỉ dẫn mới cho nhóm { $group } xuất hiện trong lúc tác tử của nhóm đang chạy, nên mình không biết là bạn hay nó đã viết. Chỉ dẫn này chưa có hiệu lực và được giữ trong thư mục của nhóm với tên { $aside }. Mình có nên thay đổi như sau không?

    { $diff }

    Hãy trả lời `{ $token } approve` hoặc `{ $token } deny`.
anothers-nobody = chủ sở hữu
anothers-private = (Nội dung riêng tư nên không được hiển thị.)
anothers-memory-forget-forget = quên hẳn điều mà { $who } đã nhờ mình nhớ
anothers-procedures-cancel = dừng các lần chạy của quy trình này của { $who }
anothers-procedures-delete = xóa quy trình này của { $who }
anothers-procedures-pause = tạm dừng quy trình này của { $who }
anothers-procedures-resume = tiếp tục quy trình này của { $who }
anothers-reminders-cancel = hủy lời nhắc này của { $who }
anothers-reminders-done = đánh dấu đã xong lời nhắc này của { $who }
anothers-reminders-snooze = hoãn lời nhắc này của { $who }
anothers-task-change-cancel = hủy tác vụ này của { $who }
anothers-task-change-pause = tạm dừng tác vụ này của { $who }
anothers-task-change-resume = tiếp tục tác vụ này của { $who }
anothers-task-change-update = thay đổi tác vụ này của { $who }, vốn chạy với quyền của người đó

## Checkpoints. The gap-* messages are plain text.

deed-no-checkpoint = tiếp tục dù không có bản sao của các tệp này, nên nếu chúng bị thay đổi sẽ không hoàn tác được
gap = { $more ->
        [0] { $first }
       *[other] { $first } (và { $more } mục khác)
    }
gap-too-large = { $path } quá lớn so với checkpoints.max_mb
gap-no-room = không còn chỗ cho { $path }: ổ đĩa hoặc checkpoints.max_mb đã đầy
gap-unreadable = không đọc được { $path }
gap-too-many = { $path } có quá nhiều tệp
gap-too-deep = { $path } có quá nhiều tầng thư mục
gap-failed = không sao lưu được { $path }; có thể ổ đĩa đã đầy
undo-done = Mình đã hoàn tác các thay đổi tệp lúc { $when }.
undo-undone = Mình đã hủy lần hoàn tác lúc { $when }.
undo-changed-nothing = Không có gì mình hoàn tác được trong các thay đổi lúc { $when }.
undo-files = { $more ->
        [0] { $names }
       *[other] { $names } và { $more } tệp khác
    }
undo-restored = Đã khôi phục: { $files }
undo-removed = Đã xóa: { $files }
undo-changed-since = Giữ nguyên, vì đã được sửa sau đó: { $files }
undo-no-copy = Không khôi phục được, vì mình không có bản sao: { $files }
undo-not-written = Không ghi được: { $files }
undo-moved-aside = Đã đổi tên vì trùng chỗ: { $files }
undo-overlapped = Lúc đó có việc khác cũng đang chạy trong thư mục này, nên một phần có thể là thay đổi của việc đó.
undo-again = Gửi lại { $sign }undo để hủy lần hoàn tác này.
undo-nothing = Ở đây không có thay đổi tệp nào gần đây để hoàn tác.
undo-off = Tính năng lưu bản sao đang tắt, nên không hoàn tác được.
undo-not-yours = Các thay đổi gần nhất ở đây không do bạn yêu cầu, nên chỉ người đã yêu cầu hoặc chủ sở hữu mới hoàn tác được. `{ $sign }undo mine` sẽ hoàn tác thay đổi của chính bạn.
undo-busy = Mình vẫn đang làm việc với các tệp đó. Hãy chờ mình trả lời hoặc gửi { $sign }stop, rồi gửi lại { $sign }undo.
undo-failed = Mình chưa hoàn tác xong. Không có gì bị mất, và { $sign }undo sẽ thử lại.
