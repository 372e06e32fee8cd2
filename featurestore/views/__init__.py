"""Views: functions from a photo to a row of numbers."""
