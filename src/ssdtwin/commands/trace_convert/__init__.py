"""Write a block trace in another format."""

RESULT = "ConvertedTrace"
