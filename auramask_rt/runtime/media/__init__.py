"""Reading and writing photos, animations and videos."""
