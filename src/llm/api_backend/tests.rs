use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;
use crate::llm::{Stop, Tool};

/// Answers one request with `events`, and returns its body.
async fn serve(listener: &TcpListener, events: &[Value]) -> Vec<u8> {
    let mut socket = BufReader::new(listener.accept().await.unwrap().0);
    let (mut line, mut length) = (String::new(), 0);
    while line != "\r\n" {
        line.clear();
        assert_ne!(socket.read_line(&mut line).await.unwrap(), 0);
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.trim().parse().unwrap();
        }
    }
    let mut body = vec![0; length];
    socket.read_exact(&mut body).await.unwrap();
    let stream: Vec<_> = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let response = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}", stream.concat());
    socket.write_all(response.as_bytes()).await.unwrap();
    body
}

/// A turn with signed reasoning and a call, in each provider's format.
fn turns() -> [(&'static str, &'static str, Vec<Value>); 4] {
    let arguments = r#"{"z": 1.5, "a": "é"}"#;
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk" });
    let tool_use = json!({ "type": "tool_use", "id": "t1", "name": "search", "input": {} });
    let anthropic = vec![
        json!({ "type": "content_block_start", "index": 0, "content_block": thinking }),
        json!({ "type": "content_block_start", "index": 1, "content_block": tool_use }),
        json!({ "type": "content_block_delta", "index": 1, "delta": { "type": "input_json_delta", "partial_json": arguments } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
    ];
    let output = json!([
        { "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2lnbmVk" },
        { "type": "function_call", "id": "fc_1", "call_id": "c1", "name": "search", "arguments": arguments },
    ]);
    let responses = json!({ "type": "response.completed", "response": { "output": output } });
    // This call has no id, and needs repair.
    let call =
        json!({ "index": 0, "function": { "name": "search", "arguments": format!("{arguments}<|end|>") } });
    let details = json!([{ "type": "reasoning.encrypted", "data": "c2lnbmVk" }]);
    let delta = json!({ "reasoning_details": details, "tool_calls": [call] });
    let chat = json!({ "choices": [{ "delta": delta, "finish_reason": "tool_calls" }] });
    let part = json!({ "functionCall": { "name": "search", "args": { "z": 1.5, "a": "é" } }, "thoughtSignature": "c2lnbmVk" });
    let gemini = json!({ "candidates": [{ "content": { "parts": [part] }, "finishReason": "STOP" }] });
    [
        ("anthropic", "claude-sonnet-5-5", anthropic),
        ("openai", "gpt-6.1-sol", vec![responses]),
        ("openai-compatible", "house-model", vec![chat]),
        ("gemini", "gemini-3.8-flash", vec![gemini]),
    ]
}

#[tokio::test]
async fn a_stored_reply_continues_the_conversation_with_the_same_bytes() {
    for (provider, model, events) in turns() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let settings = format!("provider = '{provider}'\nmodel = '{model}'\nbase_url = 'http://{address}'");
        let settings: ModelSettings = toml::from_str(&settings).unwrap();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let endpoint = Endpoint::new(&settings, &client).unwrap();
        let api_backend = ApiBackend::new(&settings, endpoint, client);
        let exchange = async |conversation: &Conversation| {
            let options = CallOptions { max_output: 1000, effort: None };
            tokio::join!(api_backend.call(conversation, options, Arc::default()), serve(&listener, &events))
        };
        let tools = [Tool { name: "search", description: "Searches.", schema: json!({ "type": "object" }) }];
        let opening = || Conversation::new(&tools, "System", "Briefing", &["Assignment"]);

        let reply = exchange(&opening()).await.0.unwrap();
        let stored: Reply = serde_json::from_str(&serde_json::to_string(&reply).unwrap()).unwrap();

        let mut continued = Vec::new();
        for reply in [reply, stored] {
            let Stop::Finished(calls) = reply.stop.clone() else { panic!("{provider}: {:?}", reply.stop) };
            assert_eq!(calls[0].arguments(), Some(json!({ "z": 1.5, "a": "é" })));
            let mut conversation = opening();
            conversation.add_reply(reply);
            conversation.add_tool_result(&calls[0], Ok("Found".to_owned()));
            let body = String::from_utf8(exchange(&conversation).await.1).unwrap();
            assert!(body.contains("c2lnbmVk") && body.contains("Found"), "{body}");
            continued.push((body, conversation.fingerprint(), conversation.tokens()));
        }
        assert_eq!(continued[0], continued[1]);
    }
}
