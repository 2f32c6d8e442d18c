"""simharness's own format for scenes, which holds their maps too."""
