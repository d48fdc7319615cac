# For an arm with gears: svmrl run --urdf my_arm.urdf --drive geared --config geared.yaml
svmrl_controller:
  ros__parameters:
    pd:
      tuning: true
    feedforward:
      physics: true
