"""What comes in from Slack. Action ids and callback ids are on cards already posted, so they never change."""
