<?xml version="1.0" encoding="UTF-8"?>
<CustomObject xmlns="http://soap.sforce.com/2006/04/metadata">
    <deploymentStatus>Deployed</deploymentStatus>
    <description>What became of one event at one of sfrelay&apos;s destinations.</description>
    <eventType>HighVolume</eventType>
    <label>Sfrelay Receipt</label>
    <pluralLabel>Sfrelay Receipts</pluralLabel>
    <publishBehavior>PublishImmediately</publishBehavior>
</CustomObject>
