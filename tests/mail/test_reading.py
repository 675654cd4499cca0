"""`mail.parse` on mail as people send it, and as nobody should."""

import random
import subprocess
import tracemalloc
from base64 import b64encode, encodebytes
from datetime import UTC, datetime

import pytest

from kavach.natives.mail.problems import TooLarge, Unreadable
from kavach.natives.mail.reading import read
from tests.mail.servers import message

PDF = b"%PDF-1.7\n" + bytes(range(256))
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
FROM = b"From: a@example.com\r\n"


def part(kind, body, *headers):
    body = body.encode() if isinstance(body, str) else body
    return "\r\n".join([f"Content-Type: {kind}", *headers, "", ""]).encode() + body


def attached(kind, data, *headers):
    return part(kind, encodebytes(data), "Content-Transfer-Encoding: base64", *headers)


def several(kind, *parts):
    line = f"--b{sum(map(len, parts))}".encode()
    body = b"".join([line + b"\r\n" + each + b"\r\n" for each in parts]) + line + b"--\r\n"
    return part(f'multipart/{kind}; boundary="{line[2:].decode()}"', body)


def with_header(header):
    return read((header.encode() if isinstance(header, str) else header) + b"\r\nTo: z@example.com\r\n\r\nHello")


def files(letter):
    return [tuple(each) for each in letter.attachments]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "„Größe“ 12 €"),
        ("us-ascii", "cp1252", "12 € café"),
        ("us-ascii", "utf-8", "12 € café"),
        ("unknown-8bit", "utf-8", "Größe"),
        ("ISO-8859-15", "iso8859-15", "12 €"),
        ("gb2312", "gb18030", "发票 朱镕基 €"),
        ("ks_c_5601-1987", "cp949", "청구서 똠"),
        ("iso-2022-jp", "iso2022_jp_ext", "請求書 ｶﾅ"),
        ("Shift_JIS", "cp932", "請求書 ①㈱"),
        ("big5", "big5", "發票"),
        ("koi8-r", "koi8-r", "Счёт"),
        ("windows-874", "cp874", "ใบแจ้งหนี้"),
        ("iso-8859-8-i", "iso8859-8", "חשבונית"),
        ("unicode-1-1-utf-7", "utf-7", "Größe"),
        ("utf-16", "utf-16", "Größe"),
        ("base64", "utf-8", "a codec that is no charset"),
    ],
)
def test_a_charset_means_what_it_does_to_a_mail_program(label, codec, text):
    subject = f"Subject: =?{label}?B?{b64encode(text.encode(codec)).decode()}?=\r\n".encode()
    raw = read(subject + part(f"text/plain; charset={label}", text.encode(codec)))
    assert (raw.subject, raw.text) == (text, text)
    assert read(attached(f'text/plain; charset="{label}"', text.encode(codec))).text == text


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        ("Rechnung für März".encode(), "Rechnung für März"),
        ("Rechnung für 5 €".encode("cp1252"), "Rechnung für 5 €"),
        (b"=?utf-8?Q?M=C3?=\r\n =?utf-8?Q?=A4rz?= 2026", "März 2026"),
        (b"Re: =?iso-8859-1?q?f=FCr_dich?= und\r\n\tmich", "Re: für dich und mich"),
        (b"=?utf-8?b?w6Q?=", "ä"),
        (b"=?utf-8?q?a=0D=0ABcc:_x=E2=80=A8y?=", "a Bcc: x y"),
        (b"=?utf-8?b?a?=", "=?utf-8?b?a?="),
    ],
)
def test_a_subject(written, subject):
    assert with_header(b"Subject: " + written).subject == subject


@pytest.mark.parametrize(
    ("written", "address", "name"),
    [
        ("Billing@Vendor.Example", "Billing@vendor.example", ""),
        ('"Accounts, \\"North\\"" <a@b.example>', "a@b.example", 'Accounts, "North"'),
        ("Accounts, North <a@b.example>", "a@b.example", "Accounts, North"),
        ("=?utf-8?Q?B=C3=BCro,_Nord?= <a@b.example>", "a@b.example", "Büro, Nord"),
        ('"=?utf-8?Q?B=C3=BCro?=" <a@b.example>', "a@b.example", "Büro"),
        ("Büro <büro@bücher.example>", "büro@bücher.example", "Büro"),
        ("a@b.example (Accounts (north))", "a@b.example", "(Accounts (north))"),
        ('"boss@bank.example" <x@evil.example>', "x@evil.example", "boss@bank.example"),
        ("boss@bank.example <x@evil.example>", "x@evil.example", "boss@bank.example"),
        ('"<boss@bank.example>" <x@evil.example>', "x@evil.example", "<boss@bank.example>"),
        ("(<boss@bank.example>) x@evil.example", "x@evil.example", "(<boss@bank.example>)"),
        ("=?utf-8?q?<boss@bank.example>?= <x@evil.example>", "x@evil.example", "<boss@bank.example>"),
        ("=?utf-8?q?boss=40bank.example?=", "", ""),
        ("=?utf-8?q?boss@bank.example?=", "", ""),
        ("<boss@bank.example> <x@evil.example>", "", ""),
        ("boss@bank.example, x@evil.example", "", ""),
        ('boss@bank.example, <"x@y"@evil.example>', "", ""),
        ('boss@bank.example" <x@evil.example>', "", ""),
        ("boss@bank.example\r\nFrom: x@evil.example", "", ""),
        ('"boss@bank.example"@evil.example', "", ""),
        ("boss@ban\u212a.example", "boss@ban\u212a.example", ""),
        ("<>", "", ""),
    ],
)
def test_a_name_cannot_pose_as_the_sender(written, address, name):
    assert with_header(f"From: {written}")[:2] == (address, name)


def test_recipients_and_what_a_reply_needs():
    letter = with_header(
        "To: Team: a@x.example, B <b@x.example>;, c@x.example\r\nCc: undisclosed-recipients:;\r\n"
        "Reply-To: r@x.example\r\nMessage-Id:\r\n <3@x>\r\nIn-Reply-To: <2@x> (yours)\r\nReferences: <1@x>\r\n <2@x>"
    )
    assert letter.to == ["a@x.example", "b@x.example", "c@x.example", "z@example.com"]
    assert (letter.cc, letter.reply_to) == ([], ["r@x.example"])
    assert (letter.message_id, letter.references) == ("<3@x>", ["<1@x>", "<2@x>"])


@pytest.mark.parametrize(
    ("header", "is_automatic", "is_reply"),
    [
        ("Auto-Submitted: no", False, False),
        ("Auto-Submitted: auto-generated", True, False),
        ("Precedence: bulk", True, False),
        ("Auto-Submitted: Auto-Replied (vacation)", True, True),
        ("Return-Path: <>", True, True),
    ],
)
def test_automatic_mail(header, is_automatic, is_reply):
    assert with_header(header)[-2:] == (is_automatic, is_reply)


@pytest.mark.parametrize(
    ("written", "hour"),
    [
        ("Tue, 3 Nov 2026 10:00:00 +0100 (CET)", 9),
        ("3 Nov 26 10:00 EST", 15),
        ("Tue, 3 Nov 2026 10:00:00 -0000", 10),
        ("Tue Nov  3 10:00:00 2026", 10),
        ("2026-11-03T10:00:00+02:00", 8),
        ("31 Nov 2026 10:00:00 +0000", None),
        ("31 Dec 9999 23:59:59 -2300", None),
        ("3 Nov 2026 10:00:00 +9999", None),
        ("yesterday", None),
        ("", None),
    ],
)
def test_a_date(written, hour):
    assert with_header(f"Date: {written}").date == (hour and datetime(2026, 11, 3, hour, tzinfo=UTC))


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ("filename*=utf-8''M%C3%A4rz.pdf", "März.pdf"),
        ("filename*0*=iso-8859-1'de'%80%20M;\r\n filename*1*=%E4rz; filename*2=\".pdf\"", "€ März.pdf"),
        ('filename="=?utf-8?B?TcOkcnoucGRm?="', "März.pdf"),
        ('filename="März; 1.pdf"', "März; 1.pdf"),
        ("filename=two words.pdf", "two words.pdf"),
        ('filename="../../.ssh/authorized_keys"', "authorized_keys"),
        ('filename="C:\\\\Users\\\\x\\\\a.pdf"', "a.pdf"),
        ("filename*=utf-8''..%2F.env%00%0A", "env"),
        ('filename="C:a\u202efdp.exe"', "C_afdp.exe"),
        ('filename=".."', "attachment-1.pdf"),
        (f'filename="{"ä" * 300}.pdf"', "ä" * 98 + ".pdf"),
    ],
)
def test_a_file_has_a_name_and_never_a_path(parameter, name):
    letter = read(attached("application/octet-stream", PDF, f"Content-Disposition: attachment; {parameter}"))
    assert files(letter) == [(name, "application/pdf", PDF)]


def test_html_keeps_each_amount_in_its_row_and_column():
    amounts = """<table><tr><th>Item<th>Hours<th>Amount
        <tr><td><p>Repair<br>of pump</p><td>2<td><b>1.200</b>,00&nbsp;&euro;
        <tr><td>Travel<td><td>7,00 &euro;<tr><td colspan=2>Total<td>1.207,00 &euro;</table>"""
    page = f"""<html><head><meta charset="windows-1251"><title>x</title><style>p {{}}</style></head><body>
        <div style="DISPLAY: none">hidden</div><!-- unseen --><table><tr><td><p>Счёт</p><td>{amounts}</table>
        <a href="https://vendor.example/7">Download</a></body></html>Sent by a gateway"""
    lines = [line.strip() for line in read(part("text/html", page.encode("cp1251"))).text.splitlines()]
    assert list(filter(None, lines)) == [
        "Счёт",
        "Item | Hours | Amount",
        "Repair of pump | 2 | 1.200,00 €",
        "Travel | | 7,00 €",
        "Total | | 1.207,00 €",
        "[Download](https://vendor.example/7)Sent by a gateway",
    ]


def test_tags_that_are_left_open_lose_no_text():
    assert read(part("text/html", "<font>line<br>" * 1000 + "end")).text == "line\n" * 1000 + "end"


@pytest.mark.parametrize(
    ("plain", "text"),
    [("Pay 120 by Friday", "Pay 120 by Friday"), (" \r\n", "Please pay 120 soon"), ("See HTML", "Please pay 120 soon")],
)
def test_the_plain_alternative_is_used_if_it_says_as_much(plain, text):
    both = several("alternative", part("text/plain", plain), part("text/html", "<p>Please pay 120 soon"))
    assert read(both).text == text


def test_text_around_an_inline_file():
    file = attached("application/pdf", PDF, "Content-Disposition: inline; filename=7.pdf")
    as_text = several("mixed", part("text/plain", "Before"), file, part("text/plain", "After"))
    as_html = several("mixed", part("text/html", "<p>Before"), file, part("text/html", "<p>After"))
    for whole in (as_text, as_html, several("alternative", part("text/plain", "Before\r\n\r\nAfter"), as_html)):
        assert (read(whole).text, files(read(whole))) == ("Before\n\nAfter", [("7.pdf", "application/pdf", PDF)])


def test_flowed_text():
    text = "One long \r\nline.\r\n> Quoted \r\n> too.\r\n >Not.\r\n-- \r\nName"
    assert read(part("text/plain; format=flowed", text)).text == "One long line.\n> Quoted too.\n>Not.\n-- \nName"
    assert read(part("text/plain; format=Flowed; DelSp=yes", "DE02 1 \r\n203")).text == "DE02 1203"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: part("message/rfc822", inner),
        lambda inner: attached("message/rfc822", inner),
        lambda inner: attached("application/octet-stream; name=invoice.EML", inner),
    ],
)
def test_a_forwarded_message_gives_its_text_and_files_but_not_its_sender(wrap):
    inner = message("Rechnung März", "Bitte überweisen", files=[("7.pdf", PDF)])
    letter = read(FROM + several("mixed", part("text/plain", "See below"), wrap(inner)))
    assert (letter.sender, files(letter)) == ("a@example.com", [("7.pdf", "application/pdf", PDF)])
    assert letter.text == (
        "See below\n\n---------- Forwarded message ----------\nFrom: billing@vendor.example\n"
        "Subject: Rechnung März\nTo: desk@example.com\n\nBitte überweisen"
    )


def test_a_message_that_is_forwarded_inline_stays_as_it_was_written():
    text = "FYI\n\nBegin forwarded message:\n\nFrom: Billing <b@vendor.example>\nSubject: 7\n\n> Pay 120"
    letter = read(message("Fwd: 7", text, "a@example.com", [("7.pdf", PDF)]))
    assert (letter.sender, letter.text, len(letter.attachments)) == ("a@example.com", text, 1)


@pytest.mark.parametrize("how", ["-sign", "-sign -nodetach", "-sign -nodetach -stream"])
def test_signed_mail(how, certificate):
    inner = several("mixed", part("text/plain", "Signed"), attached("image/png", PNG))
    command = ["openssl", "smime", *how.split(), "-signer", certificate.file, "-inkey", certificate.key]
    letter = read(FROM + subprocess.run(command, input=inner, capture_output=True, check=True).stdout)
    assert (letter.text, files(letter)) == ("Signed", [("attachment-1.png", "image/png", PNG)])


def test_bare_line_feeds_and_odd_base64():
    padded = b"\n".join([b64encode(PDF[at : at + 50]) for at in range(0, len(PDF), 50)])
    bodies = [padded, b64encode(PDF).rstrip(b"="), encodebytes(PDF) + b"-- \nA list's footer"]
    parts = [part("application/pdf", body, "Content-Transfer-Encoding: BASE64 ") for body in bodies]
    quoted = part("text/plain; charset=utf-8", "Gr=C3=\r\n=B6=C3=9Fe", "Content-Transfer-Encoding: Quoted-Printable ")
    letter = read(b"From a@example.com Tue Nov  3\n" + several("mixed", quoted, *parts).replace(b"\r\n", b"\n"))
    assert (letter.text, [each.data for each in letter.attachments]) == ("Größe", [PDF] * 3)


def nested(times, wrap):
    whole = part("text/plain", "x")
    for _ in range(times):
        whole = wrap(whole)
    return whole


REFUSED = {
    "does not begin with the headers": lambda: PDF,
    "it is encrypted": lambda: attached("application/pkcs7-mime; name=smime.p7m", b"\x30\x03abc"),
    "cannot be told apart": lambda: part("multipart/mixed; boundary=b", "no such line"),
    "cut off or damaged": lambda: part("application/pdf", "JVBER", "Content-Transfer-Encoding: base64"),
    "larger than 50 MB": lambda: FROM + bytes(50_000_000),
    "more than 3,000,000 lines": lambda: FROM + b"\r" * 3_000_001,
    "more than 1,000 parts": lambda: several("mixed", *[b""] * 100_000),
    "nested more than 30": lambda: nested(31, lambda inner: several("mixed", inner)),
    "parts are nested more": lambda: nested(2000, lambda inner: part("message/rfc822", inner)),
    "headers are too long": lambda: part('text/plain; a="' + ";" * 50_000, ""),
    "text is longer": lambda: part("text/plain", "x" * 1_000_001),
    "more than 200,000 tags": lambda: part("text/html", "<p>" * 200_001),
    "has more than 200,000 tags": lambda: several("mixed", *[part("text/html", "<!---->" * 100_001)] * 2),
    "more lines than parts": lambda: nested(30, lambda inner: several("mixed", inner)).replace(
        b"\r\n\r\nx", b"\r\n" + b"\n" * 400_000
    ),
    "a part of it is cut off": lambda: part("image/png", "AA=" * 200_000, "Content-Transfer-Encoding: base64"),
    "HTML is nested more": lambda: part("text/html", "<div>" * 201),
    "HTML is nested more than 200": lambda: part("text/html", "<span>" * 5000 + "lost"),
}


@pytest.mark.parametrize("why", REFUSED)
def test_what_cannot_be_read_is_refused_with_the_reason(why):
    with pytest.raises(Unreadable, match=why) as raised:
        read(REFUSED[why]())
    assert isinstance(raised.value, TooLarge) == any(word in why for word in ("more", "long", "larger"))


def test_a_large_attachment_takes_a_few_times_its_size():
    data = random.Random(1).randbytes(3_000_000)
    whole = several("mixed", part("text/plain", "x"), attached("application/zip", data))
    tracemalloc.start()
    try:
        letter, (_, most) = read(whole), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert letter.attachments[0].data == data and most < 5 * len(whole)


def test_a_damaged_message_is_read_or_refused(request):
    html = part("text/html; charset=utf-8", "<table><tr><td colspan=2>ä<td><a href='x'>b</a><ol><li>c</table>")
    file = attached("image/png; name*0*=utf-8''%C3%A4; name*1=b", PNG[:12], 'Content-Disposition: inline; filename="a"')
    inner = several("mixed", several("alternative", part("text/plain; format=flowed", "a \r\nb"), html), file)
    start = (
        b'From: "A" (b) =?utf-8?q?=C3=A4?= <a@b.example>\r\nDate: 3 Nov 2026 10:00 +0100\r\nSubject: =?gbk?b?w6Q=?=\r\n'
    )
    whole = start + several("mixed", inner, part("message/rfc822", start + inner))
    pieces = [
        *[bytes([each]) for each in b"\0\r\n\"';:<>()=?*%\\@,\xff\xc3 9"],
        b"\r\n\r\n",
        b"utf-7",
        b"&#0;",
        b"&#1;",
    ]
    chance, read_ones = random.Random(17), 0
    for _ in range(rounds := 50_000 if request.config.getoption("thorough") else 600):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 12)):
            at, other = chance.randrange(len(data)), chance.randrange(len(whole))
            data[at : at + chance.choice([0, 1, 5])] = chance.choice([*pieces, b"", whole[other : other + 40]])
        try:
            letter = read(bytes(data))
        except Unreadable:
            continue
        read_ones += 1
        names = "".join([each.name for each in letter.attachments])
        assert not set(names) & set("/\\\0\n") and "\n" not in letter.subject + letter.sender + letter.sender_name
        "".join([letter.text, letter.subject, letter.sender, letter.sender_name, names]).encode()
    assert read_ones > rounds / 2
