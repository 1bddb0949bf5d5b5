//! The queue in memory: threads take tasks from it, and put back those that follow.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    /// The last is next.
    waiting: Vec<T>,
    running: usize,
}

/// Counts a task as running, also if its thread panics.
struct Running<'a, T>(&'a Queue<T>);

/// Works until no task is left. What a task hands on comes first, so that work that has begun ends soon.
pub(crate) fn drain<T: Send>(threads: usize, mut tasks: Vec<T>, work: impl Fn(T) -> Vec<T> + Sync) {
    tasks.reverse();
    let queue = Queue { state: Mutex::new(State { waiting: tasks, running: 0 }), changed: Condvar::new() };
    let serve = || {
        while let Some((task, _running)) = queue.next() {
            let further = work(task);
            queue.state().waiting.extend(further.into_iter().rev());
        }
    };
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(serve)));
        serve();
    });
}

impl<T> Queue<T> {
    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<(T, Running<'_, T>)> {
        let more_may_come = |state: &mut State<T>| state.waiting.is_empty() && state.running > 0;
        let mut state = self.changed.wait_while(self.state(), more_may_come).unwrap_or_else(PoisonError::into_inner);
        let task = state.waiting.pop()?;
        state.running += 1;
        Some((task, Running(self)))
    }
}

impl<T> Drop for Running<'_, T> {
    fn drop(&mut self) {
        self.0.state().running -= 1;
        self.0.changed.notify_all();
    }
}
