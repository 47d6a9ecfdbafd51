//! Which paths a skill gets, and which none may have.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use super::Access;
use crate::config::{Config, Paths};
use crate::protocol::SideEffect;
use crate::skill::Skill;

/// Landlock itself keeps other processes' memory and environments in /proc closed.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /opt /proc /sys /nix/store \
    /run/current-system /snap /var/cache/fontconfig /home/linuxbrew/.linuxbrew";
/// Of the system, what only root can read.
const ROOTS_OWN: [&str; 6] =
    ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"];
const NAMED_BY_SETTINGS: [&str; 6] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "TZDIR"];
const MAX_LINKS: usize = 40;

/// Where a `format: path` argument leads.
pub enum Place {
    /// Within the skill's reach, and this is how to spell it.
    Inside(PathBuf),
    Outside(PathBuf),
    /// Why nobody can hand it over.
    Closed(String),
}

/// Every path here has its links resolved.
pub struct Places {
    pub workspace: PathBuf,
    paths: Paths,
    home: Option<PathBuf>,
    /// No script reads or writes these. Each comes with its name for people.
    secret: Vec<(PathBuf, &'static str)>,
    /// No script writes these, since that would change what runs next.
    trusted: Vec<(PathBuf, &'static str)>,
    settings: Vec<PathBuf>,
    system: OnceLock<Vec<PathBuf>>,
}

impl Places {
    pub fn new(config: &Config) -> Self {
        let paths = config.paths.clone();
        let named = |path: &Path, name| (resolve_links(path), name);
        let mut secret = vec![named(&paths.state, ".skilldeck/"), named(&paths.data, "the other skills' data")];
        // `.env` is also a common name for a virtualenv.
        secret.extend(Some(named(&paths.root.join(".env"), ".env")).filter(|(path, _)| !path.is_dir()));
        let mut trusted = vec![
            named(&paths.config, "the config"),
            named(&paths.root.join("prompts"), "the prompts"),
            named(&paths.root.join("requirements.txt"), "requirements.txt"),
            named(&paths.root.join(".git"), ".git/"),
            named(&paths.cache, "Skilldeck's cache"),
        ];
        trusted.extend(config.skill_dirs.iter().map(|dir| named(&dir.path, "the skills")));
        Self {
            workspace: resolve_links(&paths.workspace),
            home: std::env::home_dir().map(|home| resolve_links(&home)),
            settings: NAMED_BY_SETTINGS
                .iter()
                .filter_map(|name| config.environment.get(name))
                .map(|path| resolve_links(Path::new(path)))
                .collect(),
            system: OnceLock::new(),
            paths,
            secret,
            trusted,
        }
    }

    /// `path` as a script would open it.
    pub fn real(&self, path: &Path) -> PathBuf {
        resolve_links(&if path.starts_with("~") { self.paths.resolve(path) } else { self.workspace.join(path) })
    }

    pub fn is_secret(&self, path: &Path) -> bool {
        self.secret.iter().any(|(secret, _)| path.starts_with(secret))
            || (path.starts_with("/proc") && path.ends_with("environ"))
    }

    pub fn is_trusted(&self, path: &Path) -> bool {
        self.trusted.iter().any(|(trusted, _)| path.starts_with(trusted))
    }

    /// The skill's `read` and `write` paths, or why one of them is refused.
    pub fn declared(&self, skill: &Skill) -> Result<(Vec<PathBuf>, Vec<PathBuf>), String> {
        let resolve = |key: &str, written: &String| {
            let spelt = self.paths.resolve(Path::new(written));
            let path = resolve_links(&spelt);
            // Scripts can make links in the workspace, and must not widen a sandbox by that.
            let is_diverted = spelt.starts_with(&self.paths.workspace)
                && !spelt.components().any(|it| it == Component::ParentDir)
                && !path.starts_with(&self.workspace);
            let objection = self
                .objection(&path, key == "write")
                .or(is_diverted.then(|| "is a link out of workspace/; list its target".into()));
            objection.map_or(Ok(path), |objection| Err(format!("`script.{key}` lists `{written}`, which {objection}")))
        };
        let all =
            |key, paths: &[String]| paths.iter().map(|written| resolve(key, written)).collect::<Result<Vec<_>, _>>();
        Ok((all("read", &skill.surroundings.read)?, all("write", &skill.surroundings.write)?))
    }

    /// All but the skill's own code and folders. A `write` path that is not there is made.
    pub fn access(&self, skill: &Skill, shared: &[PathBuf]) -> Result<Access, String> {
        let (mut read, mut write) = self.declared(skill)?;
        for path in write.iter().filter(|path| !path.exists()) {
            let (folder, file) =
                if path.extension().is_some() { (path.parent().unwrap_or(path), Some(path)) } else { (&**path, None) };
            let made = std::fs::create_dir_all(folder).and_then(|()| {
                file.map_or(Ok(()), |file| std::fs::File::options().append(true).create(true).open(file).map(drop))
            });
            made.map_err(|error| format!("cannot create {}: {error}", path.display()))?;
        }
        let may_write = skill.side_effect() > SideEffect::Readonly;
        if let Some(objection) = self.objection(&self.workspace, may_write) {
            return Err(format!("workspace/ {objection}"));
        }
        read.extend(self.system().iter().cloned());
        let own = if may_write { &mut write } else { &mut read };
        own.extend(shared.iter().chain([&self.workspace]).cloned());
        Ok(Access { read, write, network: skill.surroundings.network })
    }

    pub fn locate(&self, skill: &Skill, argument: &Path) -> Place {
        // People and models often name the workspace itself.
        let relative = argument.strip_prefix("workspace").ok().filter(|_| !self.workspace.join("workspace").exists());
        let argument =
            relative.map_or(argument, |rest| if rest.as_os_str().is_empty() { Path::new(".") } else { rest });
        let path = self.real(argument);
        let (read, write) = self.declared(skill).unwrap_or_default();
        if read.iter().chain(&write).chain([&self.workspace]).any(|allowed| path.starts_with(allowed)) {
            return Place::Inside(if argument.starts_with("~") { path } else { argument.to_owned() });
        }
        self.objection(&path, skill.side_effect() > SideEffect::Readonly).map_or(Place::Outside(path), Place::Closed)
    }

    /// What a program needs of the place where it is installed: `bin/` and `lib/`, but not what lies beside them.
    pub fn installation_of(&self, program: &Path) -> Vec<PathBuf> {
        let real = resolve_links(program);
        let mut prefixes: Vec<PathBuf> =
            [program, &real].into_iter().filter_map(|path| prefix_of(path.parent()?)).collect();
        let settings = prefixes
            .iter()
            .filter_map(|prefix| std::fs::read_to_string(prefix.join("pyvenv.cfg")).ok())
            .collect::<String>();
        prefixes.extend(settings.lines().filter_map(|line| prefix_of(Path::new(line.strip_prefix("home = ")?))));
        let mut paths = vec![real.clone()];
        for prefix in prefixes.iter().filter(|prefix| !self.system().iter().any(|system| prefix.starts_with(system))) {
            let is_personal =
                self.home.as_ref().is_some_and(|home| home.starts_with(prefix) || *prefix == home.join(".local"))
                    || self.paths.root.starts_with(prefix);
            let shared = if is_personal { &[][..] } else { &["share", "ssl", "include", "libexec"] };
            paths.extend(
                ["bin", "lib", "lib64", "pyvenv.cfg"]
                    .iter()
                    .chain(shared)
                    .map(|part| resolve_links(&prefix.join(part))),
            );
        }
        // Where npm installs a program, its code is the package around it.
        let package = real.ancestors().find(|dir| dir.file_name().is_some_and(|name| name == "node_modules"));
        paths.into_iter().chain(package.map(Path::to_owned)).flat_map(|path| self.around_private(path)).collect()
    }

    /// Why no script may have `path`, completing "which".
    fn objection(&self, path: &Path, to_write: bool) -> Option<String> {
        let overlap = |(place, name): &(PathBuf, &str)| match () {
            () if place == path => Some(format!("is {name}")),
            () if place.starts_with(path) => Some(format!("contains {name}")),
            () => path.starts_with(place).then(|| format!("is inside {name}")),
        };
        let is_home = self.home.as_ref().is_some_and(|home| home.starts_with(path));
        let secret = self.secret.iter().find_map(overlap).or(is_home.then(|| "contains your whole home folder".into()));
        let secret = secret
            .or((path.starts_with("/proc")).then(|| "is inside /proc".into()))
            .map(|fault| format!("{fault}, and is closed to every script"));
        secret.or_else(|| {
            self.trusted
                .iter()
                .filter(|_| to_write)
                .find_map(overlap)
                .map(|fault| format!("{fault}, and no script may write that"))
        })
    }

    fn system(&self) -> &[PathBuf] {
        self.system.get_or_init(|| {
            let of_user =
                self.home.iter().flat_map(|home| std::fs::read_dir(home.join(".local/lib"))).flatten().flatten();
            let user_packages = of_user
                .filter(|entry| entry.file_name().to_string_lossy().starts_with("python"))
                .map(|entry| entry.path());
            let roots =
                SYSTEM.split_whitespace().map(PathBuf::from).chain(user_packages).map(|root| resolve_links(&root));
            roots.chain(self.settings.iter().cloned()).flat_map(|root| self.around_private(root)).collect()
        })
    }

    /// `path`, or else its parts other than the project and the user's files, which may lie in /opt or /usr/src.
    fn around_private(&self, path: PathBuf) -> Vec<PathBuf> {
        let roots_own = ROOTS_OWN.iter().map(Path::new).filter(|_| rustix::process::geteuid().is_root());
        let own =
            self.secret.iter().map(|(path, _)| path).chain(&self.home).chain([&self.paths.root, &self.paths.cache]);
        let inside: Vec<&Path> =
            own.map(PathBuf::as_path).chain(roots_own).filter(|private| private.starts_with(&path)).collect();
        match inside[..] {
            [] => vec![path],
            _ if inside.contains(&&*path) => Vec::new(),
            _ => {
                let entries = std::fs::read_dir(&path).into_iter().flatten().flatten();
                let parts = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                parts.flat_map(|entry| self.around_private(entry.path())).collect()
            }
        }
    }
}

fn prefix_of(folder: &Path) -> Option<PathBuf> {
    folder.parent().filter(|_| folder.ends_with("bin")).map(resolve_links)
}

/// Unlike `canonicalize`, this works for what does not exist yet, a link to that included.
fn resolve_links(path: &Path) -> PathBuf {
    fn walk(mut real: PathBuf, path: &Path, links_left: &mut usize) -> PathBuf {
        for part in path.components() {
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                part => real.push(part),
            }
            if let Some(target) = real.read_link().ok().filter(|_| *links_left > 0) {
                *links_left -= 1;
                real.pop();
                real = walk(real, &target, links_left);
            }
        }
        real
    }
    path.canonicalize().unwrap_or_else(|_| walk(PathBuf::new(), path, &mut { MAX_LINKS }))
}
