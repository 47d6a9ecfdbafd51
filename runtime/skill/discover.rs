//! Finds skill folders, in order of precedence: by configured directory, then the shallower, then by name.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Remark;
use super::folder::is_left_out;
use super::script::version_numbers;
use crate::config::SkillDir;
use crate::protocol::{Bundle, Problem};

/// How many folders deep below a configured directory a skill may lie.
pub const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// The SKILL.md, in its own case.
    pub document: PathBuf,
    /// The skill's folder name, which for `name/v1.2.0/` is `name`.
    pub folder_name: String,
    /// `1.2.0`, for a version folder.
    pub label: Option<String>,
}

impl Found {
    pub fn dir(&self) -> &Path {
        self.document.parent().unwrap_or(&self.document)
    }

    /// The folder that all versions of this skill share.
    pub fn home(&self) -> &Path {
        self.dir().parent().filter(|_| self.label.is_some()).unwrap_or(self.dir())
    }
}

#[derive(Default)]
pub struct Scan {
    pub found: Vec<Found>,
    pub problems: Vec<Problem>,
}

pub fn scan(dirs: &[SkillDir]) -> Scan {
    let mut scan = Scan::default();
    // By real path, so that a link back up ends the walk and a folder linked twice is one skill.
    let mut visited = HashSet::new();
    for dir in dirs {
        match dir.path.canonicalize() {
            Ok(real) => scan.walk(Folder { path: dir.path.clone(), real }, &mut visited),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !dir.expected => {}
            Err(error) => scan.warn(&dir.path, format!("cannot read this skills folder: {error}")),
        }
    }
    scan
}

struct Folder {
    path: PathBuf,
    real: PathBuf,
}

#[derive(Default)]
struct Contents {
    documents: Vec<PathBuf>,
    folders: Vec<Folder>,
    broken_links: Vec<PathBuf>,
    /// Such as `SKILL.md.txt`, which is what Notepad saves.
    misnamed: Option<PathBuf>,
}

impl Scan {
    fn walk(&mut self, root: Folder, visited: &mut HashSet<PathBuf>) {
        let mut level = vec![root];
        for depth in 0..=MAX_DEPTH {
            level.retain(|folder| visited.insert(folder.real.clone()));
            let listed: Vec<_> = level.par_iter().map(list).collect();
            let mut next = Vec::new();
            for (folder, contents) in level.iter().zip(listed) {
                match contents {
                    Ok(contents) => next.extend(self.visit(&folder.path, contents, depth)),
                    Err(error) => self.warn(&folder.path, format!("cannot read this folder: {error}")),
                }
            }
            level = next;
        }
        if let Some(folder) = level.first() {
            self.warn(&folder.path, format!("folders more than {MAX_DEPTH} deep are not searched for skills"));
        }
    }

    /// Returns the folders that are still to be searched.
    fn visit(&mut self, dir: &Path, mut contents: Contents, depth: usize) -> Vec<Folder> {
        if let Some((document, others)) = contents.documents.split_first() {
            for other in others {
                self.warn(other, format!("ignored, because {} is beside it", file_name(document)));
            }
            let found = Found { document: document.clone(), folder_name: file_name(dir), label: None };
            self.found.push(found);
            return Vec::new();
        }
        for link in &contents.broken_links {
            self.warn(link, "this link leads nowhere");
        }
        if let Some(file) = &contents.misnamed {
            self.warn(file, "not loaded; rename it to SKILL.md");
        }
        if depth > 0 {
            self.take_version_folders(dir, &mut contents.folders);
        }
        contents.folders
    }

    /// Oldest first, so that version numbers follow the labels.
    fn take_version_folders(&mut self, dir: &Path, folders: &mut Vec<Folder>) {
        let mut versions = Vec::new();
        folders.retain(|folder| {
            let name = file_name(&folder.path);
            let numbers = version_numbers(&name, '.');
            let version =
                numbers.and_then(|numbers| Some((numbers, name, list(folder).ok()?.documents.into_iter().next()?)));
            let is_other = version.is_none();
            versions.extend(version);
            is_other
        });
        versions.sort();
        self.found.extend(versions.into_iter().map(|(_, name, document)| Found {
            document,
            folder_name: file_name(dir),
            label: Some(name[1..].to_owned()),
        }));
    }

    fn warn(&mut self, path: &Path, message: impl Into<String>) {
        self.problems.push(Remark::warning(1, message).at(&file_name(path), path));
    }
}

fn list(folder: &Folder) -> io::Result<Contents> {
    let mut contents = Contents::default();
    for entry in std::fs::read_dir(&folder.path)? {
        let entry = entry?;
        let (name, path, kind) = (entry.file_name(), entry.path(), entry.file_type()?);
        let lowercase = name.to_string_lossy().to_lowercase();
        if is_left_out(&lowercase) {
            continue;
        }
        if lowercase.eq_ignore_ascii_case(Bundle::DOCUMENT) && !kind.is_dir() {
            contents.documents.push(path);
        } else if kind.is_dir() {
            contents.folders.push(Folder { path, real: folder.real.join(name) });
        } else if kind.is_symlink() {
            match path.canonicalize() {
                Ok(real) if real.is_dir() => contents.folders.push(Folder { path, real }),
                Ok(_) => {}
                Err(_) => contents.broken_links.push(path),
            }
        } else if matches!(&*lowercase, "skill.md.txt" | "skill.md.md" | "skill.markdown" | "skill.yaml" | "skill.yml")
        {
            contents.misnamed = Some(path);
        }
    }
    // Capitals sort first, so SKILL.md wins over skill.md.
    contents.documents.sort();
    contents.folders.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(contents)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
