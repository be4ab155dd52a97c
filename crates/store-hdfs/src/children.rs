//! Finds many names in one directory by listing only the stretch that holds them.

use hdfs_client::Hdfs;
use store::{ErrorKind, Result, Status};

/// A page costs the NameNode about as much as this many single look-ups.
const NAMES_WORTH_A_PAGE: usize = 16;
const NAMES_WORTH_A_TRY: usize = 3;

/// Fills `found` for as long as listing pays, and returns the indices of the names that are left to probe.
pub async fn find_by_listing(
    hdfs: &Hdfs,
    directory: &str,
    names: &[&str],
    found: &mut [Option<Status>],
) -> Result<Vec<usize>> {
    // Last name first, so that the next one is popped.
    let mut open: Vec<usize> = (0..names.len()).collect();
    open.sort_by(|&a, &b| order(names[b].as_bytes(), names[a].as_bytes()));
    let mut after = Vec::new();
    while let Some(&next) = open.last().filter(|_| open.len() >= NAMES_WORTH_A_TRY) {
        let name = names[next].as_bytes();
        let just_before = just_before(name);
        if order(&just_before, &after).is_gt() {
            after = just_before;
        }
        let page = match hdfs.list(directory, &after).await {
            Ok(page) => page,
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
            Err(error) if error.kind == ErrorKind::PermissionDenied => break,
            Err(error) => return Err(error),
        };
        let open_before = open.len();
        for mut entry in page.entries {
            after = std::mem::take(&mut entry.name);
            while open.pop_if(|index| order(names[*index].as_bytes(), &after).is_lt()).is_some() {}
            while let Some(index) = open.pop_if(|index| names[*index].as_bytes() == after) {
                found[index] = Some(entry.clone().into());
            }
        }
        if page.remaining == 0 {
            return Ok(Vec::new());
        }
        if open_before - open.len() < NAMES_WORTH_A_PAGE {
            break;
        }
    }
    Ok(open)
}

/// The NameNode's order.
fn order(a: &[u8], b: &[u8]) -> std::cmp::Ordering {
    a.iter().map(|&byte| byte as i8).cmp(b.iter().map(|&byte| byte as i8))
}

/// A prefix of `name`, which therefore sorts before it. It stays valid UTF-8, since the NameNode decodes it.
fn just_before(name: &[u8]) -> Vec<u8> {
    let last_character = name.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0);
    name[..last_character].to_vec()
}
