//! Models on Bedrock, Vertex and Azure, with keys and with the clouds' own credentials.
