//! The list of a saved run's levels and travellers. Each of those is a save of its own, in a section of the file.

use rkyv::{Archive, Deserialize, Serialize, rancor};

use crate::FormatError;
use crate::container::Container;

/// What the names of a run's sections start with.
pub const PREFIX: &str = "campaign/";

/// The section that holds the [`Manifest`].
pub const SECTION: &str = "campaign/run";

/// Each round is a pass over a section's objects. The library folds new moves into the last round, so it adds none.
const MOST_ROUNDS: usize = 1024;

/// An rkyv archive.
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
pub type Moves = Vec<Vec<[String; 2]>>;

/// One level of a run.
#[derive(Archive, Serialize, Deserialize, Debug)]
pub struct Level {
    /// What the game calls it.
    pub name: String,
    /// Nothing for a level that was reset, which has no section.
    pub moves: Option<Moves>,
}

/// One member of the roster.
#[derive(Archive, Serialize, Deserialize, Debug)]
pub struct Traveller {
    /// Who it is.
    pub path: String,
    /// What has moved since its section was written.
    pub moves: Moves,
    /// Whether it is kept only as a record.
    pub is_dead: bool,
}

/// The error for a manifest that does not fit its file.
pub fn malformed() -> FormatError {
    FormatError::invalid("its list of levels and travellers is malformed")
}

impl Manifest {
    /// Nothing if the save is not a run.
    ///
    /// # Errors
    /// If the section is malformed.
    pub fn read(container: &Container<'_>) -> Result<Option<Self>, FormatError> {
        let read =
            |bytes| rkyv::from_bytes::<Self, rancor::Failure>(bytes).map_err(|_| malformed());
        let manifest = container
            .section(SECTION)
            .map(|section| read(section.aligned(8)))
            .transpose()?;
        manifest.iter().try_for_each(Self::check)?;
        Ok(manifest)
    }

    fn check(&self) -> Result<(), FormatError> {
        let levels = self.levels.iter().filter_map(|level| level.moves.as_ref());
        match levels
            .chain(self.travellers.iter().map(|it| &it.moves))
            .all(|rounds| rounds.len() <= MOST_ROUNDS)
        {
            true => Ok(()),
            false => Err(FormatError::invalid(format!(
                "a part of its run has more than {MOST_ROUNDS} rounds of moves"
            ))),
        }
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

    /// The name of the section of the traveller at a position.
    pub fn traveller_section(at: usize) -> String {
        format!("{PREFIX}traveller/{at}")
    }
}
