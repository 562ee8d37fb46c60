"""Run the experiments of five papers, and set each published result beside ours."""

RESULT = "Reproduction"
