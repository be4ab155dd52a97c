//! DistCp's listing: an uncompressed SequenceFile of `Text` keys and [`CopyListingFileStatus`] values.

mod reader;
mod record;
mod run;
mod sort;
mod writer;

pub use reader::{Reader, decode_range};
pub use run::shared_start;
pub use sort::{Sorted, Sorter, sort};
pub use writer::Writer;

use crate::CopyListingFileStatus;

/// The path below the target, and the source that belongs there.
pub type Record = (String, CopyListingFileStatus);

const MAGIC: [u8; 3] = *b"SEQ";
const VERSION: u8 = 6;
const KEY_CLASS: &str = "org.apache.hadoop.io.Text";
const VALUE_CLASS: &str = "org.apache.hadoop.tools.CopyListingFileStatus";

/// Stands where a record's length would, and announces the file's sync value.
const SYNC_ESCAPE: i32 = -1;
type SyncValue = [u8; 16];
