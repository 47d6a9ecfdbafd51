//! The files of one skill's folder: which belong to a version, and whether they have changed.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::protocol::{Bundle, BundledFile};

pub const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
pub const MAX_BUNDLE_BYTES: u64 = 32 << 20;
pub const MAX_BUNDLE_FILES: usize = 2000;

/// Secrets, tools' own folders, and what editors leave behind while a file is open.
pub fn is_left_out(name: &str) -> bool {
    const TOOL_FOLDERS: &[&str] = &[
        ".git",
        ".venv",
        "node_modules",
        "__pycache__",
        ".skilldeck",
        ".mypy_cache",
        ".ruff_cache",
        ".pytest_cache",
        ".DS_Store",
        "__MACOSX",
    ];
    TOOL_FOLDERS.iter().any(|folder| folder.eq_ignore_ascii_case(name))
        || [".env", ".#", "._", ".skilldeck-"].iter().any(|start| name.starts_with(start))
        || ["~", ".swp", ".swx"].iter().any(|end| name.ends_with(end))
}

/// Why a folder could not hold exactly these files, which come from outside the project.
pub fn check_portable(bundle: &Bundle) -> Result<(), String> {
    const MAX_NAME_BYTES: usize = 200;
    const MAX_PATH_BYTES: usize = 500;
    let bytes: usize = bundle.files.iter().map(|file| file.content.len()).sum();
    if bytes as u64 > MAX_BUNDLE_BYTES
        || bundle.files.len() > MAX_BUNDLE_FILES
        || bundle.document().len() as u64 > MAX_DOCUMENT_BYTES
    {
        let (all, document) = (MAX_BUNDLE_BYTES >> 20, MAX_DOCUMENT_BYTES >> 20);
        return Err(format!(
            "a skill may have {MAX_BUNDLE_FILES} files of {all} MB in all, and its SKILL.md {document} MB"
        ));
    }
    let is_odd = |part: &str| {
        matches!(part, "" | "." | "..")
            || part.len() > MAX_NAME_BYTES
            || part.contains(|next: char| next.is_control() || next == '\\')
    };
    // Some file systems do not tell capitals apart.
    let lowercase: Vec<String> = bundle.files.iter().map(|file| file.path.to_lowercase()).collect();
    let mut taken = std::collections::HashSet::new();
    taken.extend(lowercase.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at])));
    for (BundledFile { path, .. }, lowercase) in bundle.files.iter().zip(&lowercase) {
        if path.len() > MAX_PATH_BYTES || path.split('/').any(is_odd) {
            return Err(format!("`{path}` is not a plain path inside the skill's folder"));
        }
        if lowercase.split('/').any(|part| is_left_out(part) || part == "pyvenv.cfg") {
            return Err(format!("`{path}` is of a kind that versions leave out"));
        }
        if !taken.insert(lowercase) {
            return Err(format!("`{path}` has the name of another file or folder"));
        }
    }
    Ok(())
}

pub fn read_document(path: &Path) -> Result<String, String> {
    let unreadable = |error: io::Error| format!("cannot read this file: {error}");
    // Opening a pipe would wait for ever.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err("this is not an ordinary file".into());
    }
    let mut bytes = Vec::with_capacity(4096);
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        return Err(format!(
            "this file is over the limit of {} MB; move reference text to other files",
            MAX_DOCUMENT_BYTES >> 20
        ));
    }
    String::from_utf8(bytes).map_err(|_| "this file is not UTF-8; save it as UTF-8".into())
}

struct Listed {
    path: String,
    source: PathBuf,
    metadata: Metadata,
}

/// The names, sizes and times of a folder's files, without their contents.
#[derive(Default)]
pub struct Listing {
    files: Vec<Listed>,
    bytes: u64,
    /// Links that point out of the folder.
    pub left_out: Vec<String>,
}

impl Listing {
    pub fn of(document: &Path) -> Result<Self, String> {
        let dir = document.parent().unwrap_or(document);
        let mut listing = Self::default();
        listing.add(Bundle::DOCUMENT.to_owned(), document.to_owned(), dir, true)?;
        listing.add_folder("", dir, dir)?;
        listing.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(listing)
    }

    /// Adds the Python package `name` from the project, unless the skill's folder has its own.
    pub fn add_package(&mut self, name: &str, project: &Path) -> Result<(), String> {
        let (as_folder, as_file) = (format!("{name}/"), format!("{name}.py"));
        if self.files.iter().any(|file| file.path.starts_with(&as_folder) || file.path == as_file) {
            return Ok(());
        }
        let source = find_package(name, project)
            .ok_or_else(|| format!("`script.module` names `{name}`, which is not beside config.toml or in src/"))?;
        let path = if source.is_dir() { name.to_owned() } else { as_file };
        self.add(path, source.clone(), &source, true)?;
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }

    fn add_folder(&mut self, prefix: &str, dir: &Path, root: &Path) -> Result<(), String> {
        let unreadable = |error: io::Error| format!("cannot read {}: {error}", dir.display());
        for entry in std::fs::read_dir(dir).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if is_left_out(&name) || (prefix.is_empty() && name.eq_ignore_ascii_case(Bundle::DOCUMENT)) {
                continue;
            }
            let is_link = entry.file_type().map_err(unreadable)?.is_symlink();
            self.add(format!("{prefix}{name}"), entry.path(), root, !is_link)?;
        }
        Ok(())
    }

    fn add(&mut self, path: String, source: PathBuf, root: &Path, trusted: bool) -> Result<(), String> {
        if !trusted && !link_stays_inside(&source, root) {
            self.left_out.push(path);
            return Ok(());
        }
        let metadata = source.metadata().map_err(|error| format!("cannot read {}: {error}", source.display()))?;
        // A virtualenv under any name belongs to the machine, not to the skill.
        if metadata.is_dir() && !source.join("pyvenv.cfg").exists() {
            return self.add_folder(&format!("{path}/"), &source, root);
        }
        if metadata.is_file() {
            self.bytes += metadata.len();
            if self.bytes > MAX_BUNDLE_BYTES || self.files.len() >= MAX_BUNDLE_FILES {
                return Err(format!(
                    "`{path}` takes the folder past the limit of {} MB or {MAX_BUNDLE_FILES} files; keep data in workspace/",
                    MAX_BUNDLE_BYTES >> 20
                ));
            }
            self.files.push(Listed { path, source, metadata });
        }
        Ok(())
    }

    /// Every file but SKILL.md.
    pub fn other_paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).filter(|path| path != Bundle::DOCUMENT).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Changes whenever a file does. `None` while a file is so fresh that a second write could
    /// still land within the same tick of the file system's clock.
    pub fn fingerprint(&self) -> Option<String> {
        let now = SystemTime::now();
        let mut hasher = blake3::Hasher::new();
        for Listed { path, metadata: file, .. } in &self.files {
            let changed = UNIX_EPOCH + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
            let tick = if file.ctime_nsec() == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
            if now.duration_since(changed).unwrap_or_else(|ahead| ahead.duration()) < tick {
                return None;
            }
            hasher.update(path.as_bytes()).update(&file.len().to_le_bytes()).update(&file.ino().to_le_bytes());
            for time in [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()] {
                hasher.update(&time.to_le_bytes());
            }
        }
        Some(hasher.finalize().to_hex()[..32].to_owned())
    }

    /// `document` is the text that was parsed, so the version holds exactly what was understood.
    pub fn read(&self, document: &str) -> Result<Bundle, String> {
        let read = |file: &Listed| {
            let is_document = file.path == Bundle::DOCUMENT;
            let content = if is_document { Ok(document.into()) } else { std::fs::read(&file.source) };
            Ok(BundledFile {
                path: file.path.clone(),
                content: content.map_err(|error| format!("cannot read {}: {error}", file.source.display()))?,
                executable: !is_document && file.metadata.mode() & 0o100 != 0,
            })
        };
        Ok(Bundle { files: self.files.iter().map(read).collect::<Result<_, String>>()? })
    }
}

/// Where a project's own Python packages may lie.
pub fn package_roots(project: &Path) -> [PathBuf; 2] {
    [project.to_owned(), project.join("src")]
}

fn find_package(name: &str, project: &Path) -> Option<PathBuf> {
    let forms = |root: PathBuf| [root.join(name), root.join(format!("{name}.py"))];
    package_roots(project).into_iter().flat_map(forms).find(|path| path.exists())
}

/// A link is followed only to something that the bundle could hold anyway, and never back up into
/// a folder that the walk is already inside.
fn link_stays_inside(link: &Path, root: &Path) -> bool {
    let (Ok(target), Ok(real_root)) = (link.canonicalize(), root.canonicalize()) else { return false };
    let Ok(inner) = target.strip_prefix(real_root) else { return false };
    let mut walked = link.ancestors().skip(1).take_while(|dir| dir.starts_with(root));
    !inner.iter().any(|part| is_left_out(&part.to_string_lossy()))
        && !walked.any(|dir| dir.canonicalize().is_ok_and(|dir| dir.starts_with(&target)))
}

/// Writes the files of `bundle` that `dir` lacks or has otherwise, read-only and for this user alone.
/// Each appears whole, so several processes can do this at once.
pub fn lay_out(bundle: &Bundle, dir: &Path) -> io::Result<()> {
    for file in &bundle.files {
        let path = dir.join(&file.path);
        if std::fs::read(&path).is_ok_and(|content| content == file.content) {
            continue;
        }
        let parent = path.parent().unwrap_or(dir);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        let mode = std::fs::Permissions::from_mode(if file.executable { 0o500 } else { 0o400 });
        let mut temporary = tempfile::Builder::new().permissions(mode).tempfile_in(parent)?;
        temporary.write_all(&file.content)?;
        temporary.persist(path)?;
    }
    Ok(())
}
