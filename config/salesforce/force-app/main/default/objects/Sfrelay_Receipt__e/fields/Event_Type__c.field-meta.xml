<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Event_Type__c</fullName>
    <description>The CloudEvents type.</description>
    <label>Event Type</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
