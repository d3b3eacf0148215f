<?xml version="1.0" encoding="UTF-8"?>
<root>
 <tabbed_widget name="Main Window" parent="main_window">
  <Tab tab_name="surprise" containers="1">
   <Container>
    <DockSplitter orientation="-" count="3" sizes="0.4;0.4;0.2">
     <DockArea name="surprise">
      <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
       <range left="0" right="20" bottom="-150" top="150"/>
       <limitY/>
       <curve name="/surprise/data" color="#1f77b4"/>
      </plot>
     </DockArea>
     <DockArea name="score">
      <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
       <range left="0" right="20" bottom="0" top="4"/>
       <limitY/>
       <curve name="/surprise_score/data" color="#1f77b4"/>
       <curve name="/surprise_threshold/data" color="#7f7f7f"/>
      </plot>
     </DockArea>
     <DockArea name="alarm">
      <plot mode="TimeSeries" style="Lines" flip_x="false" flip_y="false">
       <range left="0" right="20" bottom="-0.1" top="1.1"/>
       <limitY/>
       <curve name="/alarm/data" color="#d62728"/>
       <curve name="/disturbance/data" color="#ff7f0e"/>
      </plot>
     </DockArea>
    </DockSplitter>
   </Container>
  </Tab>
  <currentTabIndex index="0"/>
 </tabbed_widget>
 <use_relative_time_offset enabled="1"/>
 <previouslyLoaded_Datafiles/>
 <previouslyLoaded_Streamer name="ROS2 Topic Subscriber"/>
</root>
