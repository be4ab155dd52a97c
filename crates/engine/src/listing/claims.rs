//! Asks a planner whether a page of a walk is its to copy.

use store::{ListOptions, Page, Stores, Uri};

use crate::model::{Claimed, Finder};

pub(super) struct Asker {
    pub finder: &'static dyn Finder,
    /// No directory with a shorter key than this may be claimed.
    pub shortest_key: usize,
}

impl Asker {
    /// `directory` is the page's own, and the answer is that or one above it.
    pub async fn claim(
        &self,
        stores: &dyn Stores,
        directory: Claimed,
        page: &Page,
        is_first: bool,
    ) -> store::Result<Option<Claimed>> {
        let is_asked = is_first && directory.key.len() >= self.shortest_key;
        if is_asked && self.finder.claims(&stores.locate(&directory.source)?, page).await? {
            return Ok(Some(directory));
        }
        // A directory may have become the planner's since it was asked about, or a mirror's walk may start within it.
        let mut child = format!("{}/", directory.key);
        let suspected = page.entries.iter().find_map(|(name, _)| {
            child.replace_range(directory.key.len() + 1.., name);
            let len = self.finder.suspected_above(&child)?.len();
            (len >= self.shortest_key && (len < directory.key.len() || !is_first)).then_some(len)
        });
        let Some((key, rest)) = suspected.map(|len| directory.key.split_at(len)) else { return Ok(None) };
        let source = rest.matches('/').fold(directory.source.clone(), |uri: Uri, _| uri.parent());
        let above = stores.locate(&source)?;
        let is_claimed = self.finder.claims(&above, &above.list(ListOptions::default()).await?).await?;
        Ok(is_claimed.then(|| Claimed { key: key.into(), source, glob_start: directory.glob_start }))
    }
}
