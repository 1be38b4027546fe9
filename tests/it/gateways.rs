//! Gateways and local servers, with their quirks.
