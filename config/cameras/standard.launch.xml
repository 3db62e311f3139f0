<?xml version="1.0" encoding="UTF-8"?>
<!-- left/image_rect, right/image_rect and their camera_info, as stereo_image_proc reads them. -->
<launch/>
