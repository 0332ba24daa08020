//! The file operations that differ between operating systems and file systems.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use percent_encoding::percent_encode_byte;

use crate::slots::names::is_device;

/// Windows' codes for a file that another process has open: access denied, a sharing violation and a lock violation.
const HELD_CODES: [i32; 3] = [5, 32, 33];

/// Tries again for a while if another process has the file open, as a virus scanner or a sync client does for a moment
/// after each write. Only Windows lets that get in the way.
pub(super) fn retry_if_held<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const TIMEOUT: Duration = Duration::from_secs(2);
    let start = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        let error = match attempt() {
            Err(error) if cfg!(windows) => error,
            result => return result,
        };
        let is_held = error
            .raw_os_error()
            .is_some_and(|code| HELD_CODES.contains(&code));
        if !is_held || start.elapsed() > TIMEOUT {
            // As `ResourceBusy`, it does not make a load fall back on an older save.
            return Err(if is_held {
                io::Error::new(io::ErrorKind::ResourceBusy, error)
            } else {
                error
            });
        }
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_millis(50));
    }
}

/// Whether the system or the file system has no such operation, as opposed to its having failed.
pub(super) fn is_unsupported(error: &io::Error) -> bool {
    // What std has no kind for: Apple's ENOTSUP, each Unix's ENOLCK, and Windows' "invalid function" and "not supported".
    let codes: &[i32] = match () {
        () if cfg!(target_vendor = "apple") => &[45, 77],
        () if cfg!(windows) => &[1, 50],
        () => &[37],
    };
    matches!(
        error.kind(),
        io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput
    ) || error
        .raw_os_error()
        .is_some_and(|code| codes.contains(&code))
}

/// Makes a file's content last, as well as the file system can. One that cannot sync at all is no error.
pub(super) fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    // There std asks for F_FULLFSYNC, which network shares refuse. They do take a plain sync.
    #[cfg(target_vendor = "apple")]
    let synced = synced.or_else(|error| match is_unsupported(&error) {
        true => rustix::fs::fsync(file).map_err(io::Error::from),
        false => Err(error),
    });
    synced.or_else(|error| {
        if is_unsupported(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// Makes a change to a folder's names last. Windows cannot open a folder as a file.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(windows) {
        Ok(())
    } else {
        sync(&File::open(folder)?)
    }
}

/// Makes the new name of a file last. On Windows a rename is not written through until the file is synced.
pub(super) fn sync_renamed(folder: &Path, file: &Path) -> io::Result<()> {
    if !cfg!(windows) {
        return sync_folder(folder);
    }
    match retry_if_held(|| File::options().write(true).open(file)) {
        // The slot has been replaced, so the save must not count as failed.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => Ok(()),
        opened => sync(&opened?),
    }
}

/// Windows will not replace or delete a file that is read-only, as one from an archive or a disc can be.
pub(super) fn make_replaceable(file: &Path) {
    let permissions = fs::metadata(file)
        .map(|metadata| metadata.permissions())
        .ok();
    if let Some(mut permissions) =
        permissions.filter(|permissions| cfg!(windows) && permissions.readonly())
    {
        #[expect(
            clippy::permissions_set_readonly_false,
            reason = "it runs only on Windows"
        )]
        permissions.set_readonly(false);
        _ = fs::set_permissions(file, permissions);
    }
}

/// Escapes what Windows refuses in the name of a folder, and nothing else. So each title that has worked keeps its folder.
pub(super) fn as_windows_folder(title: &str) -> String {
    let escape = |letter: char| percent_encode_byte(letter as u8).to_owned();
    // A separator in a title makes nested folders, and each of those must be valid.
    let folders = title.split(['/', '\\']).map(|folder| {
        let stem = folder
            .split('.')
            .next()
            .unwrap_or(folder)
            .trim_end()
            .to_ascii_lowercase();
        // Windows drops one dot at the end. With more, or a space, it makes a folder that it cannot find again.
        let has_bad_end = folder.ends_with(' ') || folder.ends_with("..") || folder.ends_with(" .");
        let letters = folder.char_indices().map(|(at, letter)| {
            let is_refused = letter < ' '
                || r#"<>:"|?*"#.contains(letter)
                || at == 0 && is_device(&stem)
                || at + 1 == folder.len() && has_bad_end;
            if is_refused {
                escape(letter)
            } else {
                letter.to_string()
            }
        });
        letters.collect::<String>()
    });
    folders.collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_windows_refuses_is_escaped() {
        for (title, folder) in [
            ("Who Dies?", "Who Dies%3F"),
            ("Rewind: \"Again\"", "Rewind%3A %22Again%22"),
            ("Con", "%43on"),
            ("aux.exe", "%61ux.exe"),
            ("And Then...", "And Then..%2E"),
            ("Pause ", "Pause%20"),
            ("Ärger, Inc.", "Ärger, Inc."),
            ("100% Fate/Zero", "100% Fate/Zero"),
        ] {
            assert_eq!(as_windows_folder(title), folder);
        }
    }
}
