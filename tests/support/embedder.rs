//! A scripted embeddings server. It knows three subjects, each by two words, and takes no long text.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http::{self, Response};

const SUBJECTS: [[&str; 2]; 3] =
    [["postgres", "database"], ["pnpm", "installer"], ["invoice", "bill"]];

pub struct Embedder {
    url: String,
    texts: Arc<Mutex<Vec<String>>>,
}

impl Embedder {
    pub fn start() -> Self {
        let texts = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&texts);
        let origin = http::serve(move |request| {
            assert_eq!(request.headers["authorization"], "Bearer embedding-key");
            let body: Value = serde_json::from_str(&request.body).unwrap();
            let input: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
            if input.iter().any(|text| text.len() > 1000) {
                return Response::text(500, "input is too large to process");
            }
            // Each model has a size of its own.
            let padding = vec![0.01; body["model"].as_str().unwrap().len()];
            let data = input.iter().enumerate().rev().map(|(index, text)| {
                let subjects = SUBJECTS.map(|words| {
                    f32::from(words.iter().any(|word| text.to_lowercase().contains(word)))
                });
                json!({ "index": index, "embedding": ([&subjects[..], &padding].concat()) })
            });
            let reply = Response::json(200, json!({ "data": data.collect::<Vec<_>>() }));
            log.lock().unwrap().extend(input);
            reply
        });
        Self { url: format!("{origin}/v1/embeddings"), texts }
    }

    pub fn settings(&self, model: &str) -> Value {
        json!({ "memory": { "embeddingEndpoint": { "url": self.url, "model": model, "apiKey": "embedding-key" } } })
    }

    /// How many texts it has embedded since it was last asked.
    pub fn take_count(&self) -> usize {
        self.texts.lock().unwrap().drain(..).count()
    }
}
