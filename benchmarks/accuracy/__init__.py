"""The field model beside round robin, straight lines and three trained peers."""
