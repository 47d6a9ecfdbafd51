//! Skilldeck as its users meet it: the real binary or library, real SQLite, processes and sockets.
//! Only the model is scripted. Tests that need more than Rust and Python are ignored, and say what.

#![expect(clippy::unwrap_used, reason = "a test's helpers should panic as its body does")]

mod support;

mod agent;
mod authoring;
mod config;
mod console;
mod dependencies;
mod embedded;
mod embedding;
mod evals;
mod execute;
mod gateway;
mod http;
mod javascript;
mod layers;
mod loading;
mod manual;
mod model_errors;
mod prompts;
mod real_model;
mod registry;
mod router;
mod sandbox;
mod scripts;
mod selection;
mod server;
mod staged;
mod starter_services;
mod starter_skills;
mod store;
mod web;
mod wire;
mod workflows;
