//! Listings in a NameNode's order, whose pages may start after any name. HDFS and WebHDFS use that to list only the
//! range of a directory that holds the names they want.

use crate::{ErrorKind, ListOptions, Page, Result, Status, Store, stat_each};

/// A page costs the NameNode about as much as this many single look-ups.
const NAMES_WORTH_A_PAGE: usize = 16;
const NAMES_WORTH_A_TRY: usize = 3;

/// [`Store::stat_many`] by listing. `page_after` fetches the page that starts after a name.
pub async fn stat_by_listing<F: Future<Output = Result<Page>>>(
    store: &dyn Store,
    directory: &str,
    names: &[&str],
    page_after: impl Fn(String) -> F,
) -> Result<Vec<Option<Status>>> {
    let mut found = vec![None; names.len()];
    let mut left = find_by_listing(page_after, names, &mut found).await?;
    // Routers before HDFS-17134 sort non-ASCII names differently, so the listing may have skipped such a name.
    left.extend((0..names.len()).filter(|&index| found[index].is_none() && !names[index].is_ascii()));
    left.sort();
    left.dedup();
    let left_names: Vec<&str> = left.iter().map(|&index| names[index]).collect();
    for (index, status) in left.into_iter().zip(stat_each(store, directory, &left_names).await?) {
        found[index] = status;
    }
    Ok(found)
}

/// Fills `found` for as long as listing is cheaper than single look-ups. Returns the indices of the names that are
/// left.
async fn find_by_listing<F: Future<Output = Result<Page>>>(
    page_after: impl Fn(String) -> F,
    names: &[&str],
    found: &mut [Option<Status>],
) -> Result<Vec<usize>> {
    // Last name first, so that the next one is popped.
    let mut open: Vec<usize> = (0..names.len()).collect();
    open.sort_by(|&a, &b| namenode_order(names[b], names[a]));
    let mut after = String::new();
    while let Some(&next) = open.last().filter(|_| open.len() >= NAMES_WORTH_A_TRY) {
        let just_before = just_before(names[next]);
        if namenode_order(just_before, &after).is_gt() {
            after = just_before.to_owned();
        }
        let page = match page_after(after).await {
            Ok(page) => page,
            Err(error) if error.is_missing() => return Ok(Vec::new()),
            Err(error) if matches!(error.kind, ErrorKind::PermissionDenied | ErrorKind::Refused) => break,
            Err(error) => return Err(error),
        };
        let open_before = open.len();
        for (name, status) in page.entries {
            while open.pop_if(|index| namenode_order(names[*index], &name).is_lt()).is_some() {}
            while let Some(index) = open.pop_if(|index| names[*index] == name) {
                found[index] = Some(status.clone());
            }
        }
        let Some(cursor) = page.cursor else { return Ok(Vec::new()) };
        after = cursor;
        if open_before - open.len() < NAMES_WORTH_A_PAGE {
            break;
        }
    }
    Ok(open)
}

/// [`Store::list`] that starts at the names with `options.prefix`, and ends once it is past them.
pub async fn list_stretch<'a, F: Future<Output = Result<Page>>>(
    options: ListOptions<'a>,
    page_after: impl FnOnce(&'a str) -> F,
) -> Result<Page> {
    let start = options.prefix;
    let mut page = page_after(options.cursor.unwrap_or(just_before(start))).await?;
    // A cursor that starts with a slash stands for a name that is not UTF-8.
    page.cursor
        .take_if(|last| !last.starts_with(start) && !last.starts_with('/') && namenode_order(last, start).is_gt());
    Ok(page)
}

/// A NameNode compares names as Java's signed bytes.
pub fn namenode_order(a: &str, b: &str) -> std::cmp::Ordering {
    a.bytes().map(u8::cast_signed).cmp(b.bytes().map(u8::cast_signed))
}

/// A prefix of `name`, which therefore sorts before it.
fn just_before(name: &str) -> &str {
    &name[..name.floor_char_boundary(name.len().saturating_sub(1))]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LocalStore, Umask};

    #[tokio::test]
    async fn a_name_that_a_router_lists_out_of_order_is_found() {
        let (directory, names) = (tempfile::tempdir().unwrap(), ["a", "b", "c", "é", "ü"]);
        names[..4].iter().for_each(|name| std::fs::write(directory.path().join(name), "").unwrap());
        let page = |_| async {
            let entries = names[..4].iter().map(|name| (name.to_string(), Status::default())).collect();
            Ok(Page { entries, ..Page::default() })
        };
        let store = LocalStore::new(Umask::from_conf(&Default::default()).unwrap());
        let found = stat_by_listing(&store, directory.path().to_str().unwrap(), &names, page).await.unwrap();
        assert_eq!(found.iter().map(Option::is_some).collect::<Vec<_>>(), [true, true, true, true, false]);
    }
}
