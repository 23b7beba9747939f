//! What real limiters do differently from the textbook.

pub mod envoy;
pub mod express;
pub mod flexible;
pub mod go;
pub mod governor;
pub mod haproxy;
pub mod haproxy_table;
pub mod limits;
pub mod limits_sliding;
mod lru;
pub mod nginx;
mod nginx_zone;
pub mod traefik;
