<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Resent__c</fullName>
    <defaultValue>false</defaultValue>
    <description>It was sent by a replay or a retried dead letter.</description>
    <label>Resent</label>
    <type>Checkbox</type>
</CustomField>
