"""The company's own deployment tools, whose source decides which writer's file a job runs."""
