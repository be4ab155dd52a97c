//! Plays one case on a runtime of its own, whose clock is virtual.

use tokio::runtime::Builder;
use tokio::task::LocalSet;

use crate::case::Case;
use crate::launch::{Launcher, temp_dir};
use crate::live::LiveStory;
use crate::panics::first_panic_in;
use crate::story::Story;
use crate::world::{Detail, World};

pub struct Played {
    pub broken_promise: Option<String>,
    /// A hash of every call and its time.
    pub trace: u64,
    pub log: String,
    /// The case with a list of the faults that fired, in place of their generators.
    pub case: Case,
}

pub fn play(case: &Case, detail: Detail) -> Played {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().expect("a runtime");
    let temp_dir = temp_dir();
    let world = runtime.block_on(async { World::new(case.clone(), detail) });
    let story = async {
        let has_broken_promise = world.state().has_broken_promise.clone();
        let launcher = Launcher::new(&world, temp_dir.path());
        let tell = async {
            match case.live {
                Some(_) => LiveStory::tell(world.clone(), launcher).await,
                None => Story { launcher, world: world.clone() }.tell().await,
            }
        };
        tokio::select! {
            biased;
            () = has_broken_promise.cancelled() => {}
            told = tell => world.state().require(told),
        }
        world.state().processes.iter().for_each(|process| process.ended.cancel());
    };
    let panic = first_panic_in(|| {
        LocalSet::new().block_on(&runtime, story);
        drop(runtime);
    });

    let mut state = world.state();
    if let Some(panic) = panic {
        state.broken_promise = None;
        state.require(Err(panic));
    }
    let (mut case, mut fired) = (case.clone(), std::mem::take(&mut state.injector.fired).into_iter());
    for run in &mut case.runs {
        (run.faults, run.fault_generator) = (fired.next().unwrap_or_default(), None);
    }
    Played {
        broken_promise: state.broken_promise.take(),
        trace: state.trace(),
        log: std::mem::take(&mut state.log),
        case,
    }
}
