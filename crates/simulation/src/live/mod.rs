//! Plays a live case. A supervisor runs its command again whenever that ends, while people change the source.

mod model;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use crate::case::{Command, Edit, Flag, LEASE, Role, Run, Start};
use crate::launch::{Launcher, time_after};
use crate::memory::{Tree, is_within, split};
use crate::model::Checked;
use crate::paths::{Area, SOURCE, TARGET, is_lock, is_temporary};
use crate::world::{Detail, State, World};
pub use model::LiveModel;

/// Beyond a mirror's longest wait before it tries a failed path again.
const TIMEOUT: Duration = Duration::from_secs(420);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct LiveStory {
    world: Arc<World>,
    launcher: Launcher,
    /// A person lifts `--max-delete` once it has stopped the command.
    command: RefCell<Command>,
    /// The supervisor starts nothing before this time, and with `None` nothing at all.
    next_start: Cell<Option<Instant>>,
}

impl LiveStory {
    pub async fn tell(world: Arc<World>, launcher: Launcher) -> Checked {
        let (command, next_start) = (world.case.command.clone().into(), Some(Instant::now()).into());
        let story = Rc::new(LiveStory { world, launcher, command, next_start });
        story.state().begin_job(&story.world.case.command, None);
        let supervisor = story.clone();
        spawn_local(async move {
            let broken = supervisor.supervise().await;
            supervisor.state().require(broken);
        });
        for run in &story.world.case.runs {
            story.play(run).await?;
        }
        story.end().await
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.world.state()
    }

    fn note(&self, text: &str) {
        self.state().note(Detail::Story, format_args!("{text}"));
    }

    fn is_mirror(&self) -> bool {
        self.world.case.command.has(Flag::Mirror)
    }

    fn check(&self, check: impl FnOnce(&LiveModel, &Tree) -> Checked) -> Checked {
        let state = self.state();
        check(state.live.as_ref().expect("the case is live"), &state.servers.disk(Area::Target).tree)
    }

    fn has_drift(&self) -> bool {
        self.state().live.as_ref().is_some_and(|live| live.has_drift)
    }

    async fn type_command(&self, is_of_second_job: bool, words: Vec<String>) -> (usize, Option<i32>) {
        let invocation = self.state().begin_invocation(0, is_of_second_job);
        self.note(&format!("$ rdistcp {}", self.launcher.shorten(&words.join(" "))));
        let code = self.launcher.run_client(invocation, words).await;
        let error = self.state().invocations[invocation].error().to_owned();
        self.note(&format!("the client exits {code:?}  {error}"));
        self.state().add_to_trace(code);
        (invocation, code)
    }

    async fn supervise(&self) -> Checked {
        loop {
            // One supervisor in eight does not see that the application of a dead client still runs.
            let sees_cluster = !self.state().injector.random("sees cluster").is_multiple_of(8);
            let is_running = sees_cluster && self.state().running_applications > 0;
            if is_running || self.next_start.get().is_none_or(|time| time > Instant::now()) {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            let (words, started) = (self.launcher.words(&self.command.borrow()), self.state().now());
            let was_calm = self.state().is_quiet_for(LEASE * 3) && self.state().servers.unreadable.is_empty();
            let (invocation, code) = self.type_command(false, words).await;
            self.judge(invocation, code, started, was_calm)?;
            sleep(LEASE / 2).await;
        }
    }

    /// Checks how one run of the command has ended.
    fn judge(&self, invocation: usize, code: Option<i32>, started: i64, was_calm: bool) -> Checked {
        let (console, error, is_calm, has_moved_root, has_moved) = {
            let state = self.state();
            let (own, live) = (&state.invocations[invocation], state.live.as_ref().expect("the case is live"));
            let is_calm = was_calm && !own.has_met_fault && !live.has_drift;
            (own.console.clone(), own.error().to_owned(), is_calm, live.has_moved_root, live.has_changed_since(started))
        };
        let command = &mut *self.command.borrow_mut();
        let is_whole = code == Some(0)
            && !console.contains("could not be read")
            && !(has_moved_root && console.contains("had vanished"));
        let whole_until = time_after("The copy is whole up to ", &console).or(is_whole.then_some(started));
        if let Some(time) = whole_until.filter(|_| !self.has_drift()) {
            self.check(|model, target| model.check_whole_until(time, target))
                .map_err(|gap| format!("the client calls the copy whole, but {gap}"))?;
        }
        match code {
            Some(0) if command.has(Flag::Mirror) => Err("the mirror exits 0".into()),
            Some(1..) if error.contains("--max-delete") => {
                command.flags.retain(|flag| !matches!(flag, Flag::MaxDelete(_) | Flag::MaxDeletePercent(_)));
                Ok(())
            }
            // To put a file in place of a directory, or the reverse, is to delete, and a doubt stops that.
            Some(1..)
                if error.contains("has appeared since the listing") && has_moved && !command.has(Flag::Mirror) =>
            {
                Ok(())
            }
            Some(1..) if is_calm && !has_moved_root && command.has_any(&[Flag::Live, Flag::Mirror]) => {
                Err(format!("a run without faults fails: {error}"))
            }
            _ => Ok(()),
        }
    }

    async fn play(&self, run: &Run) -> Checked {
        self.state().injector.begin_run(run);
        if run.mends_obstacles && self.state().servers.mend() {
            self.note("mend the obstacles");
        }
        if matches!(run.start, Start::Stop | Start::Kill | Start::LoseState) {
            self.stop(run.start == Start::Kill).await?;
            if run.start == Start::LoseState {
                self.lose_state();
            }
            self.next_start.set(Some(Instant::now() + run.pause));
        }
        let edit = async {
            for edit in &run.edits {
                match edit {
                    Edit::Wait(time) => sleep(*time).await,
                    edit => self.edit(edit),
                }
            }
        };
        let catch_up = async { if run.start == Start::CatchUp { self.catch_up().await.map(drop) } else { Ok(()) } };
        tokio::join!(biased; catch_up, edit).0
    }

    fn edit(&self, edit: &Edit) {
        self.note(&edit.to_string());
        self.state().edit(edit);
    }

    fn lose_state(&self) {
        let Some(directory) = self.world.case.command.state_directory() else { return };
        self.note("remove the state");
        let mut state = self.state();
        state.servers.edit(&Edit::Remove(directory.into()));
        state.live.iter_mut().for_each(LiveModel::forget_renames);
    }

    /// Stops the command by SIGTERM, or with `kills` by SIGKILL to every process.
    async fn stop(&self, kills: bool) -> Checked {
        self.note(if kills { "kill everything" } else { "stop the command" });
        self.next_start.set(None);
        let deadline = Instant::now() + TIMEOUT;
        loop {
            {
                let mut state = self.state();
                let living = Vec::from_iter(state.processes.iter().filter(|process| process.is_alive()).cloned());
                if living.is_empty() && state.running_applications == 0 {
                    return Ok(());
                }
                for process in &living {
                    state.invocations[process.invocation].has_met_fault = true;
                    state.last_troubled_call = Some(Instant::now());
                    if kills { &process.ended } else { &process.interrupted }.cancel();
                }
                let has_client =
                    |invocation| living.iter().any(|it| it.role == Role::Client && it.invocation == invocation);
                self.launcher.kill_applications(|invocation| kills || !has_client(invocation));
            }
            if Instant::now() > deadline {
                return Err("the command does not stop".into());
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Runs `--catch-up` if the command is a mirror, and returns its error if it fails.
    async fn catch_up(&self) -> Result<Option<String>, String> {
        let Some(directory) = self.world.case.command.state_directory().filter(|_| self.is_mirror()) else {
            return Ok(None);
        };
        let (words, asked) =
            (["--catch-up", "--state", &self.world.case.uri(directory)].map(String::from), self.state().now());
        let drift = self.state().live.as_mut().map(|live| std::mem::take(&mut live.has_drift));
        // A store may stay out of reach until the run's faults end.
        let ended = timeout(LEASE * 10, self.type_command(true, words.into())).await;
        if let (Ok((_, Some(0))), false) = (&ended, self.has_drift()) {
            let checked = self.check(|model, target| model.check_whole_until(asked, target));
            return checked.map(|()| None).map_err(|gap| format!("--catch-up exits 0, but {gap}"));
        }
        let mut state = self.state();
        state.live.iter_mut().for_each(|live| live.has_drift |= drift == Some(true));
        Ok(Some(ended.map_or("it does not end".into(), |(invocation, _)| state.invocations[invocation].error().into())))
    }

    async fn await_equal_trees(&self, blocked: &[String]) -> Checked {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.check(|model, target| model.check_equal(blocked, target)) {
                Err(gap) if Instant::now() > deadline => return Err(format!("in the end, {gap}")),
                Err(_) => sleep(POLL_INTERVAL).await,
                Ok(()) => return Ok(()),
            }
        }
    }

    /// Once the faults and edits are over, the trees become equal.
    async fn end(&self) -> Checked {
        self.state().injector.stop();
        let (sources, blocked) = {
            let state = self.state();
            (state.servers.tree(Area::Source), Vec::from_iter(state.servers.unreadable.iter().cloned()))
        };
        // If the source has been moved away, it comes back.
        if let Some(key) = sources.0.keys().find(|key| key.ends_with("/root/anchor.log")) {
            self.edit(&Edit::Move(split(key).0.into(), SOURCE.into()));
        }
        // Only a full comparison finds a person's change to the target, and a mirror makes that when it is asked.
        let needs_catch_up = || self.is_mirror() && self.has_drift();
        if self.is_mirror() && !needs_catch_up() {
            self.await_equal_trees(&blocked).await?;
        }
        self.note("mend the obstacles, and close all files");
        self.state().servers.mend();
        let open = Vec::from_iter(self.state().servers.tree(Area::Source).at(SOURCE).map(|(key, _)| key.clone()));
        open.into_iter().for_each(|key| self.state().edit(&Edit::Close(key)));
        if !needs_catch_up() {
            self.await_equal_trees(&[]).await?;
        }
        if self.is_mirror() {
            self.await_catch_up().await?;
            self.await_cleanup().await?;
        }
        self.stop(false).await
    }

    async fn await_catch_up(&self) -> Checked {
        let deadline = Instant::now() + TIMEOUT;
        while let Some(error) = self.catch_up().await? {
            if Instant::now() > deadline {
                return Err(format!("in the end, --catch-up fails: {error}"));
            }
            sleep(LEASE / 2).await;
        }
        self.check(|model, target| model.check_equal(&[], target)).map_err(|gap| format!("after --catch-up, {gap}"))
    }

    /// A mirror never ends, so it has to clean up as it goes. It does not answer for an earlier command's leftovers.
    async fn await_cleanup(&self) -> Checked {
        let is_alone = self.state().invocations.iter().filter(|it| !it.is_of_second_job).count() == 1;
        let deadline = Instant::now() + LEASE * 10;
        while let Some(name) = self.first_leftover().filter(|_| is_alone) {
            if Instant::now() > deadline {
                return Err(format!("in the end, {name} is left behind"));
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    fn first_leftover(&self) -> Option<String> {
        let state = self.state();
        let target = state.servers.disk(Area::Target);
        let is_leftover = |key: &&String| is_within(key, TARGET) && is_temporary(key) && !is_lock(key);
        let first = target.tree.0.keys().filter(is_leftover).chain(target.uploads.keys()).next();
        first.filter(|_| !state.has_hindered_cleanup(0)).cloned()
    }
}
