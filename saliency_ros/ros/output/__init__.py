"""The output topics and their message builders."""
