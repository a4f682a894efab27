//! A real OpenSSH server on loopback, with keys, a config and a user of its own.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Server, eventually, http, part};

pub const PASSWORD: &str = "open sesame 7";
/// `openssl passwd -6 -salt stratum`
const PASSWORD_HASH: &str = "$6$stratum$YcsqKUSRuvPsdobEeTK9zSWfukVLP3vBhFLMzvy/8n5JAxLje94Bn.cBmaX36Rl2JPkQIcM3E.Y5l6/w4EDMu.";
/// The user's id, if the tests run as root. It belongs to nobody.
const SPARE_ID: u32 = 54321;

pub struct Sshd {
    pub port: u16,
    server: Option<Server>,
    dir: TempDir,
    has_sudo: bool,
}

pub fn openssh(program: &str) -> Command {
    let mut command = Command::new(format!("{}/usr/{program}", part("OPENSSH")));
    command.env_clear().env("LD_LIBRARY_PATH", format!("{}/libraries", part("OPENSSH")));
    command
}

impl Sshd {
    pub fn start() -> Self {
        let sshd = Self {
            port: http::free_port(),
            server: None,
            dir: tempfile::tempdir().unwrap(),
            has_sudo: false,
        };
        std::fs::set_permissions(sshd.dir.path(), PermissionsExt::from_mode(0o755)).unwrap();
        std::fs::create_dir(sshd.path("")).unwrap();
        let (user, group) = sshd.owner();
        let passwd = format!(
            "tester:x:{user}:{group}::{}:/bin/bash\nsshd:x:{SPARE_ID}:{SPARE_ID}::/:/bin/false\n",
            sshd.path("").display()
        );
        std::fs::write(sshd.file("passwd"), passwd).unwrap();
        std::fs::write(sshd.file("shadow"), format!("tester:{PASSWORD_HASH}:19000:0:99999:7:::\n"))
            .unwrap();
        std::fs::write(sshd.file("group"), format!("tester:x:{group}:\n")).unwrap();
        sshd.give("");
        sshd.keygen("host", &["-t", "ed25519"]);
        sshd.authorise("id", &["-t", "ed25519"]);
        sshd.restart("HostKey host")
    }

    /// Its user has the real sudo, under this rule of sudoers, such as `ALL` or `NOPASSWD: ALL`.
    pub fn with_sudo(rule: &str) -> Self {
        let mut sshd = Self::start();
        let [passwd, group, shadow] = ["passwd", "group", "shadow"]
            .map(|name| std::fs::read_to_string(sshd.file(name)).unwrap());
        let count = format!(
            "auth optional pam_exec.so expose_authtok quiet seteuid /bin/sh -c [echo >>{}]",
            sshd.file("tries").display()
        );
        let pam = format!(
            "{count}\nauth required pam_unix.so use_first_pass nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n"
        );
        std::fs::create_dir_all(sshd.file("etc/pam.d")).unwrap();
        for (name, text) in [
            ("passwd", format!("root:x:0:0::/root:/bin/sh\n{passwd}")),
            ("group", format!("root:x:0:\n{group}")),
            ("shadow", shadow),
            (
                "sudoers",
                format!("Defaults !fqdn, !syslog, lecture=never\ntester ALL=(ALL) {rule}\n"),
            ),
            ("pam.d/sudo", pam),
        ] {
            std::fs::write(sshd.file("etc").join(name), text).unwrap();
        }
        sshd.has_sudo = true;
        sshd.restart("HostKey host")
    }

    /// How many passwords sudo has been given.
    pub fn sudo_tries(&self) -> usize {
        std::fs::read(self.file("tries")).unwrap_or_default().len()
    }

    /// sudo ignores nss_wrapper, so the server gets an /etc and a /usr of its own.
    fn with_own_system(&self) -> Command {
        let script = r#"mount -t overlay none -o "lowerdir=$1/usr:/usr" /usr && mount -t overlay none -o "lowerdir=$2:/etc" /etc && shift 2 && exec "$@""#;
        let sshd = openssh("sbin/sshd");
        let mut command = Command::new("unshare");
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .envs(sshd.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
            .args(["--mount", "sh", "-c", script, "sh", &part("SUDO")])
            .arg(self.file("etc"))
            .arg(sshd.get_program());
        command
    }

    /// On the same port. `HostKey <name>` names a key of [`Self::keygen`].
    pub fn restart(mut self, settings: &str) -> Self {
        self.server = None;
        let dir = self.dir.path().display();
        let config = format!(
            "{}\nListenAddress 127.0.0.1:{}\nAuthorizedKeysFile {dir}/authorized\nPidFile none\nStrictModes no\nUsePAM no\n\
             MaxStartups 100\nSubsystem sftp internal-sftp\n",
            settings.replace("HostKey ", &format!("HostKey {dir}/")),
            self.port
        );
        std::fs::write(self.file("config"), config).unwrap();
        // Only root's server needs it, and only root can make it.
        std::fs::create_dir_all("/run/sshd").ok();
        let mut command = if self.has_sudo { self.with_own_system() } else { openssh("sbin/sshd") };
        command.args(["-D", "-f"]).arg(self.file("config")).arg("-E").arg(self.file("log"));
        command.envs(
            ["passwd", "shadow", "group"]
                .map(|name| (format!("NSS_WRAPPER_{}", name.to_uppercase()), self.file(name))),
        );
        self.server = Some(Server::start(command.env("LD_PRELOAD", "libnss_wrapper.so")));
        eventually("sshd", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        self
    }

    pub fn keygen(&self, name: &str, options: &[&str]) -> PathBuf {
        let mut keygen = openssh("bin/ssh-keygen");
        assert!(
            keygen
                .args(["-q", "-N", ""])
                .args(options)
                .arg("-f")
                .arg(self.file(name))
                .status()
                .unwrap()
                .success()
        );
        self.file(name)
    }

    pub fn authorise(&self, name: &str, options: &[&str]) -> PathBuf {
        let key = self.keygen(name, options);
        let mut all = std::fs::File::options()
            .append(true)
            .create(true)
            .open(self.file("authorized"))
            .unwrap();
        all.write_all(self.public(name).as_bytes()).unwrap();
        key
    }

    pub fn public(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(&format!("{name}.pub"))).unwrap()
    }

    pub fn fingerprint(&self, name: &str) -> String {
        let listed =
            openssh("bin/ssh-keygen").arg("-lf").arg(self.file(name)).output().unwrap().stdout;
        String::from_utf8(listed).unwrap().split(' ').nth(1).unwrap().into()
    }

    /// With its key pinned. A `null` in `changes` takes a setting away.
    pub fn entry(&self, changes: Value) -> Value {
        let mut entry = json!({
            "host": "127.0.0.1", "port": self.port, "user": "tester",
            "privateKey": self.file("id"), "hostKeyHash": self.fingerprint("host"),
        });
        changes.as_object().unwrap().iter().for_each(|(name, value)| entry[name] = value.clone());
        entry
    }

    pub fn logins(&self) -> usize {
        self.log().matches("Accepted ").count()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.file("log")).unwrap()
    }

    /// Beside the server's config.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// In the user's home.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join("home").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self.give(name);
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn await_line(&self, name: &str) -> String {
        eventually(name, || self.read(name).ends_with('\n'));
        self.read(name)
    }

    fn give(&self, name: &str) {
        let (user, group) = self.owner();
        std::os::unix::fs::chown(self.path(name), Some(user), Some(group)).unwrap();
    }

    fn owner(&self) -> (u32, u32) {
        match rustix::process::getuid().as_raw() {
            0 => (SPARE_ID, SPARE_ID),
            own => (own, rustix::process::getgid().as_raw()),
        }
    }
}

/// Stands between a client and a server, and can stop forwarding without closing.
pub struct Relay {
    pub port: u16,
    /// What the connections that are open may still carry, and which those are.
    budget: Arc<(AtomicUsize, AtomicUsize, AtomicUsize)>,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let budget = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(0)));
        let shared = Arc::clone(&budget);
        let port = http::listen(move |near| {
            let (left, limited, opened) = &*shared;
            let (number, far) =
                (opened.fetch_add(1, Ordering::SeqCst), TcpStream::connect(("127.0.0.1", server))?);
            let forward = |mut from: &TcpStream, mut to: &TcpStream| {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(len @ 1..) = from.read(&mut buffer) {
                    let spend = |left: usize| Some(left.saturating_sub(len));
                    if number >= limited.load(Ordering::SeqCst)
                        || left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, spend) > Ok(len)
                    {
                        to.write_all(&buffer[..len]).ok();
                    }
                }
                to.shutdown(Shutdown::Both).ok();
            };
            std::thread::scope(|scope| {
                scope.spawn(|| forward(&near, &far));
                forward(&far, &near);
            });
            Ok(())
        });
        Self { port, budget }
    }

    /// Later connections are not affected.
    pub fn stall_after(&self, bytes: usize) {
        let (left, limited, opened) = &*self.budget;
        left.store(bytes, Ordering::SeqCst);
        limited.store(opened.load(Ordering::SeqCst), Ordering::SeqCst);
    }
}
