"""What a run on a drive did, what that cost the drive, and why it took as long as it did."""
