//! The words by which providers' errors are told apart where their status does not tell. All are in lower case.

/// Some come with status 429, but waiting does not help.
pub const OUT_OF_CREDIT: &[&str] = &[
    // Anthropic
    "enforced_spend_limit_reached",
    "credit balance is too low",
    // OpenAI
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    // LiteLLM
    "budget_exceeded",
    "exceededbudget",
    "budget has been exceeded",
    "crossed budget",
];

pub const TOO_LONG: &[&str] = &[
    // Anthropic and Bedrock
    "prompt is too long",
    "input is too long",
    "request_too_large",
    "exceed context limit",
    // OpenAI, vLLM and the gateways that copy them
    "context_length_exceeded",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "exceeds the context window",
    "input tokens exceed the configured limit",
    "longer than the model's context length",
    "ran out of room in the model's context window",
    // Gemini
    "exceeds the maximum number of tokens",
    // llama.cpp
    "exceed_context_size_error",
    "exceeds the available context size",
    "context size has been exceeded",
    // Ollama. The last comes from a chat template, once every user message has been dropped.
    "longer than the context length",
    "exceeds the context length",
    "exceeded max context length",
    "no user query found in messages",
    // LiteLLM
    "contextwindowexceedederror",
];

/// OpenAI's 429 for a request that is larger than the limit for a whole minute, and so can never pass.
pub const LARGER_THAN_RATE_LIMIT: &[&str] = &["request too large for"];

pub const FILTERED: &[&str] = &[
    // Azure
    "content_filter",
    "responsibleaipolicyviolation",
    "content management policy",
    // Anthropic
    "content filtering policy",
    // OpenAI
    "content_policy_violation",
    "cyber_policy",
    "violating our usage policy",
    // LiteLLM and OpenRouter
    "contentpolicyviolationerror",
    "your input was flagged",
];

/// Rate limits that do not come with status 429: inside a stream, or from Bedrock.
pub const THROTTLED: &[&str] =
    &["rate_limit", "too_many_requests", "resource_exhausted", "throttlingexception", "servicequotaexceeded"];

/// Errors that would have had a status of 4xx, had the server not already sent 200.
pub const CLIENT_ERROR: &[&str] =
    &["invalid_", "authentication_", "permission_", "billing_", "not_found", "validationexception"];

/// How coding CLIs say that their provider is down. "connect" and "connection" count only within a phrase, since an
/// error may quote a name such as `kafka-connect`.
pub const UNREACHABLE: &[&str] = &[
    "connection error",
    "connection failed",
    "connection refused",
    "connection reset",
    "connection closed",
    "connection was closed",
    "connection dropped",
    "connection lost",
    "connect error",
    "connect timeout",
    "unable to connect",
    "failed to connect",
    "could not connect",
    "cannot connect",
    "reconnecting",
    "stream disconnected",
    // Node's error codes
    "econnrefused",
    "econnreset",
    "etimedout",
    "ehostunreach",
    "enetunreach",
    // The provider is overloaded, or does not answer.
    "high demand",
    "overloaded",
    "timed out",
    "error sending request",
];
