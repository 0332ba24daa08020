//! The list of a saved run's levels and travellers. Each of those is a *part*: a save of its own, in a section of the
//! file.
//!
//! It reads its sections from a `container`, and uses `arrangement`, `moves` and, for a part's updates, `archive`. It
//! runs none of the game's code and does no I/O.

use rkyv::{Archive, Deserialize, Serialize, rancor};

use crate::arrangement::Arrangement;
use crate::container::Container;
use crate::{FormatError, Limits, Moves, Path, section_names};

/// What the names of a run's sections start with.
pub const PREFIX: &str = section_names::RUN_PREFIX;

/// The section that holds the [`Manifest`].
pub const SECTION: &str = section_names::RUN_MANIFEST;

/// The section that holds the [`RunNotes`].
pub const NOTES: &str = section_names::RUN_NOTES;

/// The section of a recording's frame that holds a whole save of its run, from that frame or an earlier one.
pub const BEFORE_FRAME: &str = "campaign/before-frame";

/// The most rounds of moves that a part may have, since each costs a pass over its objects. The library folds new moves
/// into the last round, so its own lists do not grow.
const MOST_ROUNDS: usize = 1024;

/// The list of a run's levels and travellers. It is stored as an rkyv archive.
#[derive(Archive, Serialize, Deserialize, Debug)]
pub struct Manifest {
    /// Every level that the run has been to.
    pub levels: Vec<Level>,
    /// The levels that were loaded, the active one last.
    pub loaded: Vec<String>,
    /// The roster.
    pub travellers: Vec<Traveller>,
}

/// Rounds of old and new paths. There are none unless a patch has moved an object that the section holds or refers to.
pub type Rounds = Vec<Vec<[String; 2]>>;

/// Reads rounds of moves.
///
/// # Errors
/// If there are too many, or a path is malformed.
pub fn read_rounds(rounds: &Rounds) -> Result<Vec<Moves>, FormatError> {
    check_rounds(rounds)?;
    let parse = |path: &String| path.parse::<Path>().map_err(|_| malformed());
    let read = |[from, to]: &[String; 2]| Ok((parse(from)?, parse(to)?));
    let rounds = rounds.iter().map(|pairs| pairs.iter().map(read).collect());
    rounds.collect()
}

/// The stored form of rounds of moves.
pub fn write_rounds(rounds: &[Moves]) -> Rounds {
    let write = |moves: &Moves| {
        let pairs = moves
            .0
            .iter()
            .map(|(from, to)| [from, to].map(Path::to_string));
        let mut pairs: Vec<_> = pairs.collect();
        // A hash map's order varies, and the stored bytes must not.
        pairs.sort();
        pairs
    };
    rounds.iter().map(write).collect()
}

/// Checks that there are at most [`MOST_ROUNDS`].
fn check_rounds(rounds: &Rounds) -> Result<(), FormatError> {
    match rounds.len() <= MOST_ROUNDS {
        true => Ok(()),
        false => Err(FormatError::invalid(format!(
            "a part of its run has more than {MOST_ROUNDS} rounds of moves"
        ))),
    }
}

/// What version 2 adds to the [`Manifest`].
#[derive(Archive, Serialize, Deserialize, Debug, Default)]
pub struct RunNotes {
    /// The hashes of the game's updates that the manifest reflects. Without them, those of the file's index count.
    pub updates: Option<Vec<u64>>,
    /// Objects that a patch has moved to a level which has not been entered since.
    pub transfers: Vec<Transfer>,
    /// The world that the loaded levels were in.
    pub arrangement: Option<Arrangement>,
    /// The game's redirects, in order. They let a reader that has no game show an older part under today's paths.
    pub redirects: Vec<Redirect>,
}

/// One of a game's redirects.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Redirect {
    /// Its hash as an update.
    pub update: u64,
    /// The old path and the new.
    pub paths: [String; 2],
}

/// Objects on their way from one level to another.
#[derive(Archive, Serialize, Deserialize, Debug)]
pub struct Transfer {
    /// The level that will get them.
    pub level: String,
    /// What has moved since its section was written.
    pub moves: Rounds,
}

impl RunNotes {
    /// Reads and checks a run's notes. A run of version 1 has none, and gives the default.
    ///
    /// # Errors
    /// If the section is malformed.
    pub fn read(
        container: &Container<'_>,
        manifest: &Manifest,
        limits: &Limits,
    ) -> Result<Self, FormatError> {
        let notes: Self = container.notes(NOTES)?;
        if let Some(arrangement) = &notes.arrangement {
            arrangement.check(manifest.loaded.len(), limits)?;
        }
        Ok(notes)
    }

    /// The redirects that a part does not reflect, as rounds. They come before the part's own.
    ///
    /// # Errors
    /// If there are too many, or a path is malformed.
    pub fn redirects_for(&self, part: &crate::Archive<'_>) -> Result<Vec<Moves>, FormatError> {
        let updates = part.index().updates.iter();
        let reflected: ahash::AHashSet<u64> = updates.map(|update| update.to_native()).collect();
        // Each redirect is a round of its own, so that a later one sees the result of an earlier one.
        let rounds: Rounds = self
            .redirects
            .iter()
            .filter(|redirect| !reflected.contains(&redirect.update))
            .map(|redirect| vec![redirect.paths.clone()])
            .collect();
        read_rounds(&rounds)
    }

    /// The content of its section.
    ///
    /// # Errors
    /// If it would take 2 GiB or more.
    pub fn to_bytes(&self) -> Result<Vec<u8>, FormatError> {
        rkyv::to_bytes::<rancor::Error>(self)
            .map(|bytes| bytes.to_vec())
            .map_err(|_| malformed())
    }
}

/// One of the saves within a run.
pub struct Part<'a> {
    /// Whose objects it holds.
    pub holder: Holder<'a>,
    /// The name of its section.
    pub section: String,
    /// What has moved since that was written.
    pub moves: &'a Rounds,
}

/// Whose objects a [`Part`] holds.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    /// The level of this name.
    Level(&'a str),
    /// A [`Transfer`] to the level of this name.
    Transfer(&'a str),
    /// A member of the roster.
    Traveller(&'a Traveller),
}

/// One level of a run.
#[derive(Archive, Serialize, Deserialize, Debug)]
pub struct Level {
    /// What the game calls it.
    pub name: String,
    /// What has moved since its section was written. It is `None` for a level that was reset, which has no section.
    pub moves: Option<Rounds>,
}

/// One member of the roster.
#[derive(Archive, Serialize, Deserialize, Debug)]
pub struct Traveller {
    /// The path that identifies it.
    pub path: String,
    /// What has moved since its section was written.
    pub moves: Rounds,
    /// Whether it is kept only as a record.
    pub is_dead: bool,
}

/// The error for a manifest that does not fit its file.
pub fn malformed() -> FormatError {
    FormatError::invalid("its list of levels and travellers is malformed")
}

impl Manifest {
    /// Reads a run's manifest. Returns `None` if the save is not a run.
    ///
    /// # Errors
    /// If the section is malformed.
    pub fn read(container: &Container<'_>) -> Result<Option<Self>, FormatError> {
        let Some(section) = container.section(SECTION) else {
            return Ok(None);
        };
        let manifest = rkyv::from_bytes::<Self, rancor::Failure>(section.aligned(8))
            .map_err(|_| malformed())?;
        // The transfers are listed in the notes, so their rounds are checked only by `read_rounds`.
        for part in manifest.parts(&RunNotes::default()) {
            check_rounds(part.moves)?;
        }
        Ok(Some(manifest))
    }

    /// The parts of the run: the levels that have a section, then the transfers, then the travellers.
    pub fn parts<'a>(&'a self, notes: &'a RunNotes) -> impl Iterator<Item = Part<'a>> {
        let levels = self.levels.iter().enumerate().filter_map(|(at, level)| {
            Some(Part {
                holder: Holder::Level(&level.name),
                section: Self::level_section(at),
                moves: level.moves.as_ref()?,
            })
        });
        let transfers = notes.transfers.iter().enumerate();
        let transfers = transfers.map(|(at, transfer)| Part {
            holder: Holder::Transfer(&transfer.level),
            section: Self::transfer_section(at),
            moves: &transfer.moves,
        });
        let travellers = self.travellers.iter().enumerate();
        let travellers = travellers.map(|(at, traveller)| Part {
            holder: Holder::Traveller(traveller),
            section: Self::traveller_section(at),
            moves: &traveller.moves,
        });
        levels.chain(transfers).chain(travellers)
    }

    /// The content of its section.
    ///
    /// # Errors
    /// If it would take 2 GiB or more.
    pub fn to_bytes(&self) -> Result<Vec<u8>, FormatError> {
        rkyv::to_bytes::<rancor::Error>(self)
            .map(|bytes| bytes.to_vec())
            .map_err(|_| malformed())
    }

    /// The name of the section of the level at a position.
    pub fn level_section(at: usize) -> String {
        format!("{PREFIX}level/{at}")
    }

    /// The name of the section of the transfer at a position.
    pub fn transfer_section(at: usize) -> String {
        format!("{PREFIX}transfer/{at}")
    }

    /// The name of the section of the traveller at a position.
    pub fn traveller_section(at: usize) -> String {
        format!("{PREFIX}traveller/{at}")
    }
}
