//! A panic fails its case, also in a task whose result nobody looks at.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Present while a case is played.
    static PANICS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

pub fn first_panic_in(work: impl FnOnce()) -> Option<String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICS.with_borrow_mut(|panics| match panics {
                Some(panics) => panics.push(panic.to_string().replace('\n', " ")),
                None => usual(panic),
            });
        }));
    });
    PANICS.set(Some(Vec::new()));
    panic::catch_unwind(AssertUnwindSafe(work)).ok();
    PANICS.take()?.into_iter().next()
}
