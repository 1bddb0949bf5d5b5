//! erplake on AWS: the only crate that knows Lambda, SQS and the shapes of their events.
//!
//! A function passes [`serve`] a handler, which decodes its [`Event`] and calls the [`Invocation`].

mod batch;
mod check;
mod direct;
mod event;
mod invocation;
mod metrics;
mod objects;
mod queue;
mod runtime;
mod webhook;
mod work;

pub use event::Event;
pub use invocation::Invocation;
pub use runtime::serve;
