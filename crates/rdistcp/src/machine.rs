//! Names this process so that another one on the same machine can tell when it has ended.

use std::fs;

use engine::model::names::digest;
use nix::errno::Errno;
use nix::unistd::{Pid, Uid, User};

/// `<machine>-<pid>-<start time>`. The start time tells a process from a later one with its id.
pub fn own_process() -> String {
    let pid = std::process::id();
    format!("{}-{pid}-{}", machine().unwrap_or_else(|| "unknown".into()), start_time(pid).unwrap_or_default())
}

/// False if in doubt: for a process of another machine, or one that `/proc` hides.
pub fn has_ended(process: &str) -> bool {
    let [machine_name, pid, started] = process.split('-').collect::<Vec<_>>()[..] else { return false };
    let Some(pid) = pid.parse().ok().filter(|&pid: &u32| pid > 0 && machine().as_deref() == Some(machine_name)) else {
        return false;
    };
    match start_time(pid) {
        Some(now) => now != started,
        // `/proc` may hide the processes of other users.
        None => nix::sys::signal::kill(Pid::from_raw(pid.cast_signed()), None) == Err(Errno::ESRCH),
    }
}

/// Process ids mean something only within one boot and one namespace.
fn machine() -> Option<String> {
    let (boot, namespace) =
        (fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?, fs::read_link("/proc/self/ns/pid").ok()?);
    Some(digest([boot.as_str(), namespace.to_str()?])[..16].into())
}

/// A zombie gets the word `ended`, which equals no start time.
fn start_time(pid: u32) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    let is_zombie = fields.next()? == "Z";
    Some(if is_zombie { "ended" } else { fields.nth(18)? }.into())
}

/// The effective user, named as the local store names a file's owner.
pub fn account() -> String {
    let id = Uid::effective();
    User::from_uid(id).ok().flatten().map_or(id.to_string(), |user| user.name)
}

pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_is_known_to_have_ended() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let ended = format!("{}-{}-1", machine().unwrap(), child.id());
        assert!(has_ended(&ended));
        assert!(!has_ended(&own_process()) && !has_ended(&format!("other{ended}")));
    }
}
