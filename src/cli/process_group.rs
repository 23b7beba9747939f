//! Starts one child at a time, so that it can be ended with every process that it starts.

pub use platform::{kill, spawn};

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};
    use std::sync::{Mutex, MutexGuard, Once, PoisonError};

    use rustix::process::{Pid, Signal, kill_process_group};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;

    fn running_group() -> MutexGuard<'static, Option<Pid>> {
        static GROUP: Mutex<Option<Pid>> = Mutex::new(None);
        GROUP.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn kill_group(group: &mut Option<Pid>) {
        if let Some(group) = group.take() {
            // It fails only if every process has already ended.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    /// A group of its own does not get the terminal's Ctrl-C, so a signal to us ends it first.
    fn pass_on_signals() {
        let Ok(mut signals) = Signals::new([SIGHUP, SIGINT, SIGTERM]) else { return };
        std::thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                let mut group = running_group();
                kill_group(&mut group);
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    }

    pub fn spawn(command: &mut Command) -> io::Result<Child> {
        static SIGNALS: Once = Once::new();
        SIGNALS.call_once(pass_on_signals);
        let mut group = running_group();
        let child = command.process_group(0).spawn()?;
        *group = Some(Pid::from_child(&child));
        Ok(child)
    }

    pub fn kill(child: &mut Child) {
        kill_group(&mut running_group());
        let _ = child.kill().and_then(|()| child.wait());
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io;
    use std::process::{Child, Command};

    pub fn spawn(command: &mut Command) -> io::Result<Child> {
        command.spawn()
    }

    pub fn kill(child: &mut Child) {
        let _ = child.kill().and_then(|()| child.wait());
    }
}
