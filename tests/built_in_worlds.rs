//! The built-in worlds as part of another crate, where `crate::` leads only to what is public.

#![allow(dead_code, unused_imports, reason = "nothing here is run")]

use conatus::*;

#[path = "../src/worlds/mod.rs"]
mod worlds;
