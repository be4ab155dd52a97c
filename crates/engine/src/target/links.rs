//! Keeps a job from writing or deleting through a symbolic link in its target.

use std::sync::Arc;

use store::{Result, Store, Stores, Uri};

/// The stores through which the target is reached. Below its root they follow no symbolic link.
pub fn stores_of_target(stores: &Arc<dyn Stores>, root: &Uri) -> Result<Arc<dyn Stores>> {
    let root = stores.locate(root)?;
    let confined = root.store.without_links_below(root.path());
    Ok(match confined {
        Some(store) => Arc::new(WithoutLinks { stores: stores.clone(), root: root.real().clone(), store }),
        None => stores.clone(),
    })
}

struct WithoutLinks {
    stores: Arc<dyn Stores>,
    root: Uri,
    store: Arc<dyn Store>,
}

impl Stores for WithoutLinks {
    fn get(&self, uri: &Uri) -> Result<Arc<dyn Store>> {
        if uri.is_on_same_store(&self.root) { Ok(self.store.clone()) } else { self.stores.get(uri) }
    }
}
