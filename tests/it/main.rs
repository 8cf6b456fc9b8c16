//! The integration tests, as one binary so that they link once.

mod server;
mod sunspec_peer;
mod support;

mod adaptive;

mod api;
mod architecture;
mod bad_input;
mod cluster;
mod commands;
mod costs;
mod effects;
mod engine;
mod experiments;
mod fuzz;
mod goals;
mod indexes;
mod init;
mod language;
mod late_outcomes;
mod library;
mod link;
mod many_goals;
mod messages;
mod operations;
mod properties;
mod resilience;
mod restarts;
mod saved_files;
mod schema;
mod scraping;
mod semantics;
mod site;
mod site_devices;
mod soak;
mod steps;
mod storage;
mod store_files;
mod stored_learning;
mod survival;
mod thresholds;
mod tutorial;
mod worlds;
