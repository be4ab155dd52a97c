//! Asks a planner whether it claims the directory that a walk has just listed.

use store::{ListOptions, Page, Stores, Uri};

use crate::model::{ClaimedDirectory, Finder};

pub(super) struct ClaimCheck {
    pub finder: &'static dyn Finder,
    /// No directory with a shorter key than this may be claimed.
    pub shortest_key: usize,
}

impl ClaimCheck {
    /// `directory` is the one that `page` lists. Returns the claimed directory: that one or an ancestor.
    pub async fn claim(
        &self,
        stores: &dyn Stores,
        directory: ClaimedDirectory,
        page: &Page,
        is_first: bool,
    ) -> store::Result<Option<ClaimedDirectory>> {
        let is_asked = is_first && directory.key.len() >= self.shortest_key;
        if is_asked && self.finder.claims(&stores.locate(&directory.source)?, page).await? {
            return Ok(Some(directory));
        }
        // An ancestor may have become the planner's since it was asked, or a mirror's walk may have started below it.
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
        Ok(is_claimed.then(|| ClaimedDirectory { key: key.into(), source, glob_start: directory.glob_start }))
    }
}
