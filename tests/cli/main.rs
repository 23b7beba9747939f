//! Tests of the real binary and the public library, as one program so that it links once.

mod bad_input;
mod browser;
mod client_rules;
mod differential;
mod docs;
mod faulty_limiters;
mod files;
mod golden;
mod invariants;
mod logs;
mod misleading_logs;
mod mutation;
mod nginx;
mod playground;
mod random;
mod real_clients;
mod replicas_and_store;
mod sandbox;
mod saved_files;
mod schema;
mod service;
mod studies;
mod theory;
mod tune;
mod users_files;
mod verify;
