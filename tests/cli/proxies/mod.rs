//! The configurations of HAProxy, Traefik and Envoy.

mod envoy;
mod haproxy;
mod live;
mod mutation;
mod paste;
mod recorded;
mod script;
mod traefik;
