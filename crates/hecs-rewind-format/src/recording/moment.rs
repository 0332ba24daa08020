//! What a recording says about each frame besides its content. Opening a file reads these for all its frames.

/// Why a frame is in a recording. See the example at [`Moment`].
// A block stores the variant's position, so their order is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The game recorded it.
    Record,
    /// The game went back or forward to it.
    Seek,
    /// It is the first of a history: of the recording, or after a load or a change of levels.
    Start,
    /// The game stood still, and the last frame is repeated for the sake of a mark.
    Wait,
}

/// What is known of a frame before it is read.
///
/// ```
/// # use hecs_rewind_format::recording::{Cause, FILE_HEADER, Mark, Moment, Reader, Writer};
/// # use hecs_rewind_format::{Archive, Limits, Metadata, container, index::Index};
/// # let mut empty = container::Writer::new(&Metadata::default().to_bytes()?, 0);
/// # Index::default().write(&mut empty)?;
/// # let save = Archive::open(empty.finish(), &Limits::default())?;
/// # let mut writer = Writer::default();
/// # writer.push(&save, Moment::new(0, Cause::Start), &[])?;
/// # writer.push(&save, Moment::new(1, Cause::Record), &[(false, "the door sticks".to_owned())])?;
/// # writer.push(&save, Moment::new(0, Cause::Seek), &[])?;
/// # writer.end_block();
/// # let mut file = FILE_HEADER.to_vec();
/// # file.extend(writer.take_blocks().into_iter().flat_map(|block| block.bytes));
/// # let recording = Reader::open(std::io::Cursor::new(file), &Limits::default())?;
/// // The game played one frame, marked it, and rewound to the start.
/// let moments: &[Moment] = recording.moments();
/// let played: Vec<_> = moments.iter().map(|moment| (moment.number, moment.cause)).collect();
/// assert_eq!(played, [(0, Cause::Start), (1, Cause::Record), (0, Cause::Seek)]);
///
/// let mark: &Mark = &recording.marks()[0];
/// assert_eq!(mark.text, "the door sticks");
/// assert_eq!(moments[mark.at].number, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moment {
    /// Its number in the game's timeline.
    pub number: u64,
    /// Why it is there.
    pub cause: Cause,
    /// How many histories the recording had before this frame's, whether or not a size cap has dropped them.
    pub history: u64,
    /// What the timeline's `checksum` gives for it. The frames of a replay have none.
    pub checksum: Option<u64>,
}

impl Moment {
    /// A moment of the first history, with no checksum.
    #[doc(hidden)]
    pub fn new(number: u64, cause: Cause) -> Self {
        Self {
            number,
            cause,
            history: 0,
            checksum: None,
        }
    }
}

/// A mark or an event of a recording. See the example at [`Moment`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// The position of its frame in the recording.
    pub at: usize,
    /// What the game called it.
    pub text: String,
    /// Whether it is an event of the timeline.
    pub is_event: bool,
}
