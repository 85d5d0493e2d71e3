//! Finds the files of one recording.

use super::{
    blocks::Blocks,
    files::{numbered, rotated_parts},
    header::Header,
};
use anyhow::{Result, ensure};
use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

pub struct Part {
    pub name: String,
    pub header: Header,
    pub file: File,
    /// Where the first section to be read begins.
    pub start: u64,
}

pub struct Parts {
    /// The oldest first.
    pub all: Vec<Part>,
    /// Whether a file that is older or newer than all of those cannot be read.
    pub lacks_oldest: bool,
    pub lacks_newest: bool,
}

/// Notes go into reports, which should not tell of the user's folders.
fn name(path: &Path) -> String {
    format!("{:?}", path.file_name().unwrap_or_default())
}

/// `path`, and the files that were rotated out of it.
pub fn find(path: &Path, notes: &mut Vec<String>) -> Result<Parts> {
    // A file can be readable in a folder that cannot be listed.
    let numbers = rotated_parts(path).unwrap_or_default();
    let rotated_run = numbers.iter().rev().find_map(|&number| {
        Some(Header::decode(&start(&numbered(path, number)).ok()?.1).ok()?.run)
    });
    let next_number = numbers.last().map_or(1, |last| last.saturating_add(1));
    let mut parts = Parts { all: Vec::new(), lacks_oldest: false, lacks_newest: false };
    match open(path, rotated_run, next_number, notes) {
        Ok(newest) => parts.all.push(newest),
        // A crash or a full disk in the midst of a rotation leaves that.
        Err(why) if rotated_run.is_some() && !is_whole_or_no_file(path) => {
            notes.push(format!("{} is left out: {why:#}", name(path)));
            parts.lacks_newest = true;
        }
        Err(why) => return Err(why),
    }
    for number in numbers.into_iter().rev() {
        let (path, later) = (numbered(path, number), parts.all.last().map(|part| part.header));
        let belongs = |part: Part| {
            let Header { run, part: own } = part.header;
            ensure!(later.is_none_or(|it| it.run == run), "it is of another recording");
            ensure!(own == number, "it is the recording's file {own}, under another's name");
            ensure!(later.is_none_or(|it| it.part > own), "it is not older than the file given");
            Ok(part)
        };
        let opened = open(&path, later.map(|it| it.run), number, notes);
        parts.lacks_oldest |= opened.is_err() && later.is_some_and(|it| it.part > number);
        match opened.and_then(belongs) {
            Ok(part) => {
                parts.all.push(part);
                parts.lacks_oldest = false;
            }
            Err(why) => notes.push(format!("{} is left out: {why:#}", name(&path))),
        }
    }
    ensure!(!parts.all.is_empty(), notes.join("; "));
    parts.all.reverse();
    Ok(parts)
}

/// Whether its refusal is not for damage: it is a folder, say, or of a newer release.
fn is_whole_or_no_file(path: &Path) -> bool {
    start(path).map_or_else(|_| path.exists(), |(_, bytes)| Header::is_whole(&bytes))
}

/// The file, and the bytes where its header belongs.
fn start(path: &Path) -> Result<(File, Vec<u8>)> {
    let kind = path.metadata()?.file_type();
    ensure!(!kind.is_dir(), "it is a folder; give the file that --record wrote");
    ensure!(kind.is_file(), "it is not a regular file; save the recording to one first");
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    (&file).take(Header::BYTES as u64).read_to_end(&mut bytes)?;
    Ok((file, bytes))
}

/// `run` and `part` are what its neighbours say that its header holds.
fn open(path: &Path, run: Option<u64>, part: u32, notes: &mut Vec<String>) -> Result<Part> {
    let (mut file, bytes) = start(path)?;
    let header = Header::decode(&bytes).or_else(|why| {
        // The blocks' checksums prove which run they are of.
        let stated = Header::unchecked(&bytes).map(|(_, header)| header.run);
        let mut runs = run.into_iter().chain(stated).filter(|_| !Header::is_whole(&bytes));
        let run = runs.find(|&run| has_section(&mut file, run)).ok_or(why)?;
        notes.push(format!("{} has a damaged header, and is read without it", name(path)));
        anyhow::Ok(Header { run, part })
    })?;
    Ok(Part { name: name(path), header, file, start: Header::BYTES as u64 })
}

fn has_section(file: &mut File, run: u64) -> bool {
    /// So that a large file of another kind is refused at once.
    const MAX_BYTES: u64 = 16 << 20;
    file.seek(SeekFrom::Start(Header::BYTES as u64)).is_ok() && {
        let mut blocks =
            Blocks::new(BufReader::new(file.take(MAX_BYTES)), run, Header::BYTES as u64);
        blocks.has_more() || blocks.find_section()
    }
}
