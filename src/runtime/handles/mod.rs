//! How an embedding program or an environment starts a runtime and reaches its agents.

mod agent;
mod builder;
mod lifecycle;
mod remote;
mod supervisor;
mod testing;
mod world;

pub use agent::{AgentHandle, ToTerm};
pub use builder::{Builder, Runtime};
pub use lifecycle::Health;
pub use supervisor::Supervisor;
pub use testing::TestReport;
pub use world::World;
