"""The shapes of the JSON that the API, the tools and the commands give."""
