"""Real mail servers on loopback: `with Dovecot() as imap` and `with Smtp() as smtp`. Each has a `url`."""

import email
import email.policy
import grp
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
from base64 import b64encode
from contextlib import contextmanager
from email.message import EmailMessage
from itertools import count
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imapclient import IMAPClient

from tests.desk import eventually

USER = "desk@example.com"
PASSWORD = "s3cr@t/pa#ss%word"
REMOTE = "mail.example.test"  # a name for which TLS is required. `as_if_remote` leads it to loopback

_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
disable_plaintext_auth = no
auth_mechanisms = plain
auth_failure_delay = 0
mail_location = maildir:{folder}/mail
mail_fsync = never
mailbox_idle_check_interval = 1 secs
{tls}
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def message(subject, text="Hello", sender="billing@vendor.example", files=(), **headers):
    """The bytes of one. `files` are names with their content, and `message_id=` stands for `Message-ID`."""
    made = EmailMessage(email.policy.SMTP)
    for name, value in ({"From": sender, "To": USER, "Subject": subject} | headers).items():
        made[name.replace("_", "-")] = value
    made.set_content(text)
    for name, data in files:
        made.add_attachment(data, "application", "octet-stream", filename=name)
    return made.as_bytes()


class Certificate:
    """A throw-away one for `REMOTE`. A client trusts it if `SSL_CERT_FILE` names its `file`."""

    def __init__(self, folder):
        if not shutil.which("openssl"):
            pytest.skip("the `openssl` program is needed to make certificates")
        self.file, self.key = folder / "server.pem", folder / "server.key"
        new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=mail"
        rest = f"-keyout server.key -out server.pem -addext subjectAltName=DNS:{REMOTE}"
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.file, self.key)


def as_if_remote(monkeypatch):
    """Makes every name lead to loopback, in this process."""
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: real("127.0.0.1", *rest, **named))


class Dovecot:
    """An IMAP server with one account, in a folder of its own. Under root it runs as `nobody`."""

    def __init__(self, certificate=None):
        self._program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            pytest.skip("Dovecot is missing: install `dovecot-imapd`")
        if not subprocess.check_output([self._program, "--version"]).startswith(b"2.3"):
            pytest.skip("the tests' settings are those of Dovecot 2.3")
        self._account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self._certificate, self._numbers = certificate, count()
        self.port, self.tls_port, self.password = free_port(), free_port() if certificate else 0, PASSWORD

    @property
    def url(self):
        return f"imap://{USER}:{self.password}@127.0.0.1:{self.port}"

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dovecot"))  # short, for its sockets, and open to its account
        for name in ("", "mail", "mail/new", "mail/cur", "mail/tmp"):
            (self.folder / name).mkdir(exist_ok=True)
            self._hand_over(self.folder / name)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _hand_over(self, path):
        os.chown(path, self._account.pw_uid, self._account.pw_gid)

    def start(self):
        account, tls = self._account, "ssl = no"
        if certificate := self._certificate:
            for file in (certificate.file, certificate.key):
                self._hand_over(shutil.copy(file, self.folder))
            tls = f"ssl_cert = <{self.folder}/server.pem\nssl_key = <{self.folder}/server.key"
        names = {"user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name, "folder": self.folder}
        password = "{PLAIN.b64}" + b64encode(self.password.encode()).decode()
        settings = self.folder / "dovecot.conf"
        settings.write_text(
            _DOVECOT.format(**names, tls=tls, password=password, port=self.port, tls_port=self.tls_port)
        )
        as_account = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
        command = [self._program, "-F", "-c", settings]
        self._process = subprocess.Popen(command, cwd=self.folder, start_new_session=True, **as_account)
        eventually(self._is_listening)

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        """Ends all its processes at once, as when its machine is lost."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            (self.folder / "run/master.pid").unlink(missing_ok=True)

    def deliver(self, data, arrived=None):
        """Puts a message in the inbox, even while the server is stopped. `arrived` is in seconds since 1970."""
        file = self.folder / "mail/tmp" / f"{1_000_000_000 + next(self._numbers)}.test"
        file.write_bytes(data)
        self._hand_over(file)
        if arrived:
            os.utime(file, (arrived, arrived))
        file.rename(self.folder / "mail/new" / file.name)

    def renumber(self):
        """While it is stopped, loses its index. So the inbox gets another UIDVALIDITY, and its messages other UIDs."""
        for file in (self.folder / "mail").glob("dovecot*"):
            file.unlink()
        (self.folder / "mail/dovecot-uidlist").write_text(f"3 V{1000 + next(self._numbers)} N1\n")
        self._hand_over(self.folder / "mail/dovecot-uidlist")

    @contextmanager
    def person(self, readonly=False):
        """A mail program with the inbox open."""
        with IMAPClient("127.0.0.1", self.port, ssl=False, timeout=60) as client:
            client.login(USER, self.password)
            client.select_folder("INBOX", readonly)
            yield client


class Smtp:
    """An SMTP server that keeps what it takes. With a `certificate` it wants STARTTLS, or TLS `at_once`."""

    def __init__(self, certificate=None, at_once=False, logins=("PLAIN", "LOGIN"), password=PASSWORD):
        self.port, self.password = free_port(), password
        self.envelopes = []  # of the messages that it has taken
        self.refused = {}  # its reply to each recipient that it does not take
        self.hangs_up_at = ""  # "RCPT", "DATA" once it has taken the message, or "QUIT"
        self.reply = "250 OK"  # to a message
        self._settings = {"auth_exclude_mechanism": {"PLAIN", "LOGIN"} - set(logins), "auth_require_tls": False}
        if certificate and at_once:
            self._settings |= {"ssl_context": certificate.context}
        elif certificate:
            self._settings |= {"tls_context": certificate.context, "require_starttls": True}

    @property
    def url(self):
        return f"smtp://{USER}:{self.password}@127.0.0.1:{self.port}"

    @property
    def messages(self):
        return [email.message_from_bytes(each.content, policy=email.policy.default) for each in self.envelopes]

    def __enter__(self):
        settings = self._settings | {"authenticator": self._log_in, "server_hostname": "mail", "ready_timeout": 60}
        self._controller = Controller(self, "127.0.0.1", self.port, **settings)
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def _log_in(self, server, session, envelope, mechanism, given):
        if (given.login.decode(), given.password.decode()) == (USER, self.password):
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 not with {given.password.decode()}")

    def _hang_up(self, server, step):
        if self.hangs_up_at == step:
            server.transport.abort()

    async def handle_RCPT(self, server, session, envelope, address, options):
        self._hang_up(server, "RCPT")
        envelope.rcpt_tos += [address] * (address not in self.refused)
        return self.refused.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.envelopes += [envelope] * self.reply.startswith("2")
        self._hang_up(server, "DATA")
        return self.reply

    async def handle_QUIT(self, server, session, envelope):
        self._hang_up(server, "QUIT")
        return "221 Bye"
